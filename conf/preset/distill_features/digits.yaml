# @package _global_
# A first run, on any laptop.
defaults:
  - /model: resnet10_quarter
  - /augmentation: byol_digits
  - /optimizer: adamw_short
  - _self_

image_size: 12
batch_size: 64
epochs: 25
task:
  knn_k: 20
