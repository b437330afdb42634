# @package _global_
# The published ImageNet recipe.
defaults:
  - /model: vit_base
  - /augmentation: mae
  - /optimizer: adamw_mae
  - _self_

image_size: 224
batch_size: 4096
accumulate: null
epochs: 800
