# @package _global_
# The embedded digits. The teacher brings its own image size.
defaults:
  - /model: resnet10_quarter
  - /augmentation: digits
  - /optimizer: adamw_short
  - _self_

image_size: 12
batch_size: 64
epochs: 10
