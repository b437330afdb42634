# @package _global_
# A language model of tens of thousands of lines. Our own choice, not a published recipe.
defaults:
  - /model: transformer_mini
  - /optimizer: adam_linear
  - _self_

batch_size: 2048
epochs: 10
task:
  # From trained weights:
  tuning_lr: 1e-3
  tuning_epochs: 3
  tuning_warmup: 0.05
sweep:
  metric: eval/perplexity
