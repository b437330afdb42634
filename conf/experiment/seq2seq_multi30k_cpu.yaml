# @package _global_
# python -m recipes.seq2seq experiment=seq2seq_multi30k_cpu
# A small Transformer from English to German, for a CPU.
defaults:
  - override /dataset: multi30k

epochs: 18
eval_every: 1124 # four epochs
