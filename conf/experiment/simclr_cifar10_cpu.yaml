# @package _global_
# python -m recipes.simclr experiment=simclr_cifar10_cpu
# A quarter-width ResNet-10 for five epochs, on a CPU.
defaults:
  - override /dataset: cifar10
  - override /model: resnet10_quarter
  - override /augmentation: simclr_cifar_area
  - override /optimizer: adamw_short

batch_size: 128
epochs: 5
augmentation:
  min_area: 0.3
task:
  temperature: 0.1
  head:
    mode: linear # so short a run gains nothing from hidden layers
