# @package _global_
# The embedded digits. init_from brings its own model and image size.
defaults:
  - /model: resnet10_quarter
  - /augmentation: digits
  - /optimizer: adamw
  - _self_

image_size: 12
batch_size: 32
epochs: 20
task:
  label_smoothing: 0.1
