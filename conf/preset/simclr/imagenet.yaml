# @package _global_
# The published ImageNet recipe.
defaults:
  - /model: resnet50
  - /augmentation: simclr
  - /optimizer: lars_imagenet
  - _self_

image_size: 224
batch_size: 4096
epochs: 100
task:
  temperature: 0.1
