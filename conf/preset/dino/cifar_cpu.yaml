# @package _global_
# Photos of 32 px, for some minutes on a CPU.
defaults:
  - /model: resnet10_quarter
  - /augmentation: simclr_cifar_area
  - /optimizer: adamw_short
  - _self_

image_size: 32
batch_size: 128
epochs: 1.85
task:
  projector:
    layers: 1
    out_dim: 64
  prototypes: 1024
  momentum: 0.9
  head_batch_norm: true
  teacher_temperature: 0.07
  freeze_prototypes: 1.0
optimizer:
  warmup_epochs: 0.1
augmentation:
  min_area: 0.3
