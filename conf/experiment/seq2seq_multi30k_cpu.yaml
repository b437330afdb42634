# @package _global_
# python -m recipes.seq2seq experiment=seq2seq_multi30k_cpu
# Measured: FIGURE_multi30k_bleu BLEU on the 2016 test set with beam 4, in TIME_multi30k.
defaults:
  - override /dataset: multi30k

epochs: 18
eval_every: 1124 # four epochs
