# @package _global_
# python -m recipes.cyclegan experiment=cyclegan_horse2zebra_cpu
# Measured on 140 + 140 images, in 6 minutes of one core. KID (dinov2-small) goes from 84.9 to 68.2
# for zebra to horse, and to 82.5, which is within the noise, for horse to zebra.
defaults:
  - override /dataset: horse2zebra
  - override /model: cyclegan_small

image_size: 64
epochs: 17
eval_every: 560
log_every: 20
optimizer:
  lr: 5e-4
  decay_from: 0.7
task:
  cycle_weight: 1.0 # at 10, generators that start as the identity stay there
