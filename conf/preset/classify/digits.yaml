# @package _global_
# A first run, on any laptop.
defaults:
  - /model: resnet10_quarter
  - /augmentation: digits
  - /optimizer: adamw_short
  - _self_

image_size: 12
batch_size: 64
epochs: 10
task:
  label_smoothing: 0.1
