# @package _global_
# The paper's sizes and temperature, with SimCLR's published views and optimiser.
defaults:
  - /model: resnet50
  - /augmentation: simclr
  - /optimizer: lars_imagenet
  - _self_

image_size: 224
batch_size: 6144
accumulate: null
epochs: 350
