# @package _global_
# Photos of 32 px, for some minutes on a CPU. At half the side, those are four times the steps.
defaults:
  - /model: resnet10_quarter
  - /augmentation: cifar
  - /optimizer: adamw_short
  - _self_

image_size: 16
batch_size: 32
epochs: 1
optimizer:
  warmup_epochs: 0.02
task:
  teacher: facebook/dinov2-small
  teacher_size: 56
