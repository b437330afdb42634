# @package _global_
# Small grey images. Our own choice, not a published recipe.
defaults:
  - /model: airbench_quarter
  - /augmentation: small_grey
  - /optimizer: adamw_short
  - _self_

image_size: 28
batch_size: 128
epochs: 6
