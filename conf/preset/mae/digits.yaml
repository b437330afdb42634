# @package _global_
# A first run, on any laptop.
defaults:
  - /model: vit_micro
  - /augmentation: mae_digits
  - /optimizer: adamw
  - _self_

image_size: 8
batch_size: 128
epochs: 30
task:
  decoder:
    width: 32
    depth: 1
    heads: 2
  mask_ratio: 0.5
  normalize_targets: false
  knn_k: 20
