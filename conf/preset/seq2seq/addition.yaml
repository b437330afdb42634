# @package _global_
# Carrying takes longer to learn than copying does.
defaults:
  - /model: transformer_micro
  - /optimizer: adam_linear
  - _self_

batch_size: 512
epochs: 8
task:
  buckets: 3
  extra_length: 10
sweep:
  metric: eval/exact_match
