# @package _global_
# Park et al. (2020). Published; not trained in full here.
defaults:
  - /model: cyclegan
  - /augmentation: cyclegan
  - /optimizer: adam_gan
  - _self_

image_size: 256
batch_size: 1
epochs: 400
log_every: 100
