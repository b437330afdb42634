# @package _global_
# A first run, on any laptop.
defaults:
  - /model: unet_small
  - /augmentation: none
  - /optimizer: adam_gan
  - _self_

image_size: 16
batch_size: 8
epochs: 3
optimizer:
  lr: 1e-3
