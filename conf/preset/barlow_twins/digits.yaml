# @package _global_
# A first run, on any laptop.
defaults:
  - /model: resnet10_quarter
  - /augmentation: byol_digits
  - /optimizer: adamw_short
  - _self_

image_size: 12
batch_size: 128
epochs: 45
optimizer:
  lr: 0.007
task:
  projector:
    layers: 2
    hidden_dim: 256
    out_dim: 32
  knn_k: 20
