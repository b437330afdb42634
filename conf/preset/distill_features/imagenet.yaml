# @package _global_
# Our own choice, not a published recipe.
defaults:
  - /model: resnet50
  - /augmentation: imagenet
  - /optimizer: adamw
  - _self_

image_size: 224
batch_size: 1024
accumulate: null
epochs: 100
