# @package _global_
# Your own two sets of images, on a CPU too. Our own choice, not a published recipe.
defaults:
  - /model: unet_small
  - /augmentation: native_crops
  - /optimizer: adam_gan
  - _self_

batch_size: 4
epochs: 10
min_steps: 1500
log_every: 20
optimizer:
  lr: 1e-3
  average_decay: 0.95
task:
  train_size: 64
  cycle_weight: 1.0 # at 10, what should go, such as noise, is kept for the way back
