# @package _global_
# Photos of 32 px, for some minutes on a CPU.
defaults:
  - /model: resnet10_quarter
  - /augmentation: dino_cifar
  - /optimizer: adamw_short
  - _self_

image_size: 32
batch_size: 128
epochs: 2
task:
  projector:
    hidden_dim: 256
    out_dim: 64
  prototypes: 256
  momentum: 0.9
  head_batch_norm: true
