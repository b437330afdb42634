# @package _global_
# A first language model.
defaults:
  - /model: transformer_micro
  - /optimizer: adam_linear
  - _self_

batch_size: 512
epochs: 2
optimizer:
  warmup_steps: 100
sweep:
  metric: eval/perplexity
