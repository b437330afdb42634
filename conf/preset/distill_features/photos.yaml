# @package _global_
# Hundreds to tens of thousands of photos on one device. Our own choice, not a published recipe.
defaults:
  - /model: resnet18
  - /augmentation: imagenet
  - /optimizer: adamw
  - _self_

image_size: 224
batch_size: 32
epochs: 100
augmentation:
  min_area: 0.25
task:
  knn_k: 20
