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
  covariance_weight: 10.0 # the term grows with out_dim, which is 8,192 in the paper
  knn_k: 20
