# @package _global_
# Photos of 32 px, for some minutes on a CPU. At half the side, those are four times the steps.
defaults:
  - /model: resnet10_quarter
  - /augmentation: simclr_cifar_area
  - /optimizer: adamw_short
  - _self_

image_size: 16
batch_size: 128
epochs: 8
augmentation:
  min_area: 0.3
task:
  projector:
    layers: 1
    out_dim: 64
optimizer:
  warmup_epochs: 0.1
