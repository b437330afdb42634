# @package _global_
# Zhu et al. (2017). Published; not trained in full here.
defaults:
  - /model: cyclegan
  - /augmentation: cyclegan
  - /optimizer: adam_gan
  - _self_

image_size: 256
batch_size: 1
epochs: 200
log_every: 100
