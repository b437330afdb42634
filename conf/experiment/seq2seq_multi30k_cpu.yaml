# @package _global_
# python -m recipes.seq2seq experiment=seq2seq_multi30k_cpu
# Measured: 36.9 BLEU on the 2016 test set with beam 4, in 40 minutes of one core.
defaults:
  - override /dataset: multi30k

epochs: 18
eval_every: 1124 # four epochs
