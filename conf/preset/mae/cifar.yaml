# @package _global_
# Photos of 32 px on one GPU. Our own choice, not a published recipe.
defaults:
  - /model: vit_tiny
  - /augmentation: mae_cifar
  - /optimizer: adamw
  - _self_

image_size: 32
batch_size: 256
epochs: 800
task:
  decoder:
    width: 192
    depth: 4
    heads: 3
