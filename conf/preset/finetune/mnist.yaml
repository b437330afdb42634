# @package _global_
# Small grey images. Our own choice, not a published recipe.
defaults:
  - /model: resnet18
  - /augmentation: small_grey
  - /optimizer: adamw
  - _self_

image_size: 28
batch_size: 128
epochs: 20
task:
  label_smoothing: 0.1
