# @package _global_
# Photos of 32 px on one GPU. Our own choice, not a published recipe.
defaults:
  - /model: resnet18
  - /augmentation: dino_cifar
  - /optimizer: adamw
  - _self_

image_size: 32
batch_size: 256
epochs: 400
task:
  prototypes: 4096
  momentum: 0.99
  head_batch_norm: true
  teacher_temperature: 0.07
