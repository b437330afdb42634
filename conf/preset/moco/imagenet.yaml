# @package _global_
# The published ImageNet recipe.
defaults:
  - /model: resnet50
  - /augmentation: byol
  - /optimizer: lars
  - _self_

image_size: 224
batch_size: 4096
accumulate: null
epochs: 100
augmentation:
  min_area: 0.2
optimizer:
  lr: 0.6
