# @package _global_
# The published CIFAR-10 recipe.
defaults:
  - /model: resnet18
  - /augmentation: simclr_cifar
  - /optimizer: lars_cifar
  - _self_

image_size: 32
batch_size: 512
epochs: 1000
task:
  temperature: 0.5
