# @package _global_
# Small grey images. Our own choice, not a published recipe.
defaults:
  - /model: resnet18
  - /augmentation: byol_grey
  - /optimizer: adamw
  - _self_

image_size: 28
batch_size: 256
epochs: 100
task:
  projector:
    hidden_dim: 1024
    out_dim: 1024
