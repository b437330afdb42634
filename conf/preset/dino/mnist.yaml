# @package _global_
# Small grey images. Our own choice, not a published recipe.
defaults:
  - /model: resnet18
  - /augmentation: dino_grey
  - /optimizer: adamw
  - _self_

image_size: 28
batch_size: 256
epochs: 100
task:
  projector:
    hidden_dim: 1024
  prototypes: 1024
  momentum: 0.99
  head_batch_norm: true
  teacher_temperature: 0.07
