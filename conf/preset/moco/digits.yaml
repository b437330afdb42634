# @package _global_
# A first run, on any laptop.
defaults:
  - /model: resnet10_quarter
  - /augmentation: byol_digits
  - /optimizer: adamw_short
  - _self_

image_size: 12
batch_size: 128
epochs: 24
task:
  projector:
    hidden_dim: 256
    out_dim: 64
  momentum: 0.9
  temperature: 0.2
  knn_k: 20
