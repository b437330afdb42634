# @package _global_
# Zhu et al. (2017), with the identity loss that keeps colours. Published; not trained in full here.
defaults:
  - /model: cyclegan
  - /augmentation: cyclegan
  - /optimizer: adam_gan
  - _self_

image_size: 256
batch_size: 1
epochs: 200
log_every: 100
task:
  identity_weight: 5.0
