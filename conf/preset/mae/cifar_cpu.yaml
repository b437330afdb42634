# @package _global_
# Photos of 32 px, for some minutes on a CPU.
defaults:
  - /model: vit_micro
  - /augmentation: mae_cifar
  - /optimizer: adamw
  - _self_

image_size: 32
batch_size: 128
epochs: 2
task:
  decoder:
    width: 32
    depth: 1
    heads: 2
