# @package _global_
# Hundreds to tens of thousands of photos on one device. Our own choice, not a published recipe.
defaults:
  - /model: vit_small
  - /augmentation: mae
  - /optimizer: adamw
  - _self_

image_size: 224
batch_size: 64
epochs: 400
optimizer:
  lr: 0.0003
task:
  decoder:
    width: 256
    depth: 4
    heads: 8
  knn_k: 20
