# @package _global_
# The published ImageNet recipe.
defaults:
  - /model: resnet50
  - /augmentation: byol
  - /optimizer: lars
  - _self_

image_size: 224
batch_size: 2048
accumulate: null
epochs: 1000
optimizer:
  lr: 0.2
task:
  bias_lr_scale: 0.024
