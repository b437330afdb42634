# @package _global_
# python -m recipes.seq2seq experiment=seq2seq_multi30k_cpu
defaults:
  - override /dataset: multi30k

epochs: 18
eval_every: 1000
