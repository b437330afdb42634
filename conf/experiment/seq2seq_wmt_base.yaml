# @package _global_
# python -m recipes.seq2seq experiment=seq2seq_wmt_base
# Published, not measured here: about 28 BLEU for English to German, from tensor2tensor's
# transformer_base after 300,000 steps on 8 GPUs. Its vocabulary and its BLEU are not quite ours.
defaults:
  - override /dataset: tfds
  - override /model: transformer_base
  - override /optimizer: adam_inverse_sqrt

dataset:
  name: wmt14_translate/de-en
  source: en
  target: de
  vocab_size: 32768
batch_size: 32768
epochs: 60
checkpoint_every: 1000
eval_every: 5000
task:
  buckets: 24
