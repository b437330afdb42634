# @package _global_
# Hundreds to tens of thousands of photos on one device. Our own choice, not a published recipe.
defaults:
  - /model: resnet18
  - /augmentation: dino
  - /optimizer: adamw
  - _self_

image_size: 224
batch_size: 64
epochs: 100
task:
  prototypes: 2048
  momentum: 0.98
  head_batch_norm: true
  teacher_temperature: 0.07
  knn_k: 20
