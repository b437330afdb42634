# @package _global_
# Photos of 32 px, for some minutes on a CPU.
defaults:
  - /model: vit_micro
  - /augmentation: mae_cifar
  - /optimizer: adamw
  - _self_

image_size: 32
batch_size: 128
epochs: 24
task:
  decoder:
    width: 64
    depth: 1
    heads: 4
optimizer:
  lr: 0.002
  warmup_epochs: 0.3
model:
  patch_size: 8
