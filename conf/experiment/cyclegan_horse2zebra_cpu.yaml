# @package _global_
# python -m recipes.cyclegan experiment=cyclegan_horse2zebra_cpu
# A small CycleGAN on crops of 128 px images, for a CPU.
defaults:
  - override /dataset: horse2zebra
  - override /model: cyclegan_small

image_size: 128
epochs: 16.5 # 22,000 steps
log_every: 20
model:
  discriminator_layers: 3 # with 2, most patches show no animal, and horses only get sharper
augmentation:
  train:
    - _target_: framework.augment.operations.ResizeCrop
      scale: 1.6 # 80 px of 128
    - _target_: framework.augment.operations.Flip
      probability: ${augmentation.flip}
optimizer:
  lr: 4e-4
  decay_from: 0.7
task:
  train_size: 80
  cycle_weight: 0.7 # at 10, generators that start as the identity stay there
  identity_weight: 0.0
