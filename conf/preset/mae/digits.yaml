# @package _global_
# A first run, on any laptop.
defaults:
  - /model: vit_micro
  - /augmentation: mae_digits
  - /optimizer: adamw
  - _self_

image_size: 12
batch_size: 64
epochs: 70
model:
  depth: 2
optimizer:
  lr: 0.002
task:
  decoder:
    width: 64
    depth: 1
    heads: 4
  mask_ratio: 0.5
  normalize_targets: false
  knn_k: 20
