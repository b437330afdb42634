# @package _global_
# Hundreds to tens of thousands of photos on one device. Our own choice, not a published recipe.
defaults:
  - /model: resnet18
  - /augmentation: byol
  - /optimizer: adamw
  - _self_

image_size: 224
batch_size: 64
epochs: 100
task:
  momentum: 0.98
  temperature: 0.2
  knn_k: 20
