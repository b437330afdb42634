# @package _global_
# python -m recipes.cyclegan experiment=cyclegan_horse2zebra_cpu
defaults:
  - override /dataset: horse2zebra
  - override /model: cyclegan_small

image_size: 64
epochs: 30
eval_every: 700
log_every: 20
optimizer:
  lr: 5e-4
