# @package _global_
# Hundreds to tens of thousands of photos on one device. Our own choice, not a published recipe.
defaults:
  - /model: resnet18
  - /augmentation: simclr
  - /optimizer: adamw
  - _self_

image_size: 224
batch_size: 64
epochs: 100
task:
  projector:
    hidden_dim: 512
  knn_k: 20
