# @package _global_
# A first run, on any laptop.
defaults:
  - /model: resnet10_quarter
  - /augmentation: simclr_digits
  - /optimizer: adamw_short
  - _self_

image_size: 16
batch_size: 128
epochs: 30
task:
  temperature: 0.2
  knn_k: 20
