# @package _global_
# python -m recipes.simclr experiment=simclr_cifar10_cpu
defaults:
  - override /dataset: cifar10
  - override /model: resnet10_quarter
  - override /augmentation: simclr_cifar_area
  - override /optimizer: adamw_short

batch_size: 256
epochs: 5
task:
  temperature: 0.2
  head:
    layers: 2
hardware:
  channels_last: true # faster on a CPU too, at some cost in rounding
