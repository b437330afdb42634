# @package _global_
# Your own pairs, on a CPU too. Our own choice, not a published recipe.
defaults:
  - /model: unet_small
  - /augmentation: native_crops
  - /optimizer: adam_gan
  - _self_

batch_size: 4
epochs: 20
min_steps: 3000
log_every: 20
optimizer:
  lr: 1e-3
  average_decay: 0.95
task:
  train_size: 64
  adversarial_weight: 0.1 # at 1, a short run invents detail where the input decides it
