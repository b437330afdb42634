# @package _global_
# A first run, on any laptop.
defaults:
  - /model: resnet10_quarter
  - /augmentation: simclr_digits
  - /optimizer: adamw_short
  - _self_

image_size: 12
batch_size: 128
epochs: 15
task:
  projector:
    hidden_dim: 128
    out_dim: 64
  knn_k: 20
