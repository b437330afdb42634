# @package _global_
# python -m recipes.cyclegan experiment=cyclegan_horse2zebra_cpu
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
