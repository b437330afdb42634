# @package _global_
# A first run, on any laptop.
defaults:
  - /model: transformer_micro
  - /optimizer: adam_linear
  - _self_

batch_size: 512
epochs: 3
optimizer:
  warmup_steps: 100
task:
  buckets: 4
  extra_length: 10
sweep:
  metric: eval/exact_match
