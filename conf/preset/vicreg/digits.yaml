# @package _global_
# A first run, on any laptop.
defaults:
  - /model: resnet10_quarter
  - /augmentation: byol_digits
  - /optimizer: adamw_short
  - _self_

image_size: 12
batch_size: 128
epochs: 32
task:
  projector:
    layers: 2
    hidden_dim: 256
    out_dim: 24
  invariance_weight: 50.0
  knn_k: 20
