# @package _global_
# Small grey images, in minutes on a CPU. Our own choice, not a published recipe.
defaults:
  - /model: airbench_quarter
  - /augmentation: small_grey
  - /optimizer: adamw_short
  - _self_

image_size: 28
batch_size: 128
epochs: 6
task:
  label_smoothing: 0.1
hardware:
  channels_last: true # faster on a CPU too
