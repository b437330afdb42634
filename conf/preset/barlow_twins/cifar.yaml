# @package _global_
# Photos of 32 px on one GPU. Our own choice, not a published recipe.
defaults:
  - /model: resnet18
  - /augmentation: byol_cifar
  - /optimizer: adamw
  - _self_

image_size: 32
batch_size: 256
epochs: 400
task:
  projector:
    hidden_dim: 2048
    out_dim: 2048
