# @package _global_
# The customary recipe for a ResNet-18.
defaults:
  - /model: resnet18
  - /augmentation: cifar
  - /optimizer: sgd_cifar
  - _self_

image_size: 32
batch_size: 128
epochs: 200
