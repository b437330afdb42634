# @package _global_
# A first run, on any laptop.
defaults:
  - /model: cyclegan_tiny
  - /augmentation: none
  - /optimizer: adam_gan
  - _self_

image_size: 16
batch_size: 8
epochs: 6
eval_every: 100
optimizer:
  lr: 1e-3
