# @package _global_
# Small grey images. Our own choice, not a published recipe.
defaults:
  - /model: vit_tiny
  - /augmentation: mae_grey
  - /optimizer: adamw
  - _self_

image_size: 28
batch_size: 256
epochs: 100
task:
  decoder:
    width: 128
    depth: 2
    heads: 4
  normalize_targets: false
