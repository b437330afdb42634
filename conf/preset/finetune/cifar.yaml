# @package _global_
# Our own choice, not a published recipe.
defaults:
  - /model: resnet18
  - /augmentation: cifar
  - /optimizer: adamw
  - _self_

image_size: 32
batch_size: 128
epochs: 30
task:
  label_smoothing: 0.1
