# @package _global_
# The published ImageNet recipe.
defaults:
  - /model: vit_small
  - /augmentation: dino
  - /optimizer: adamw_dino
  - _self_

image_size: 224
batch_size: 512
accumulate: null
epochs: 100
model:
  drop_path: 0.1
