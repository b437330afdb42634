# @package _global_
# SimCLR's published linear evaluation on CIFAR-10.
defaults:
  - /model: resnet18
  - /augmentation: simclr_cifar
  - /optimizer: sgd_linear_eval
  - _self_

image_size: 32
batch_size: 512
epochs: 100
augmentation:
  strength: 0.0 # crops and flips only
