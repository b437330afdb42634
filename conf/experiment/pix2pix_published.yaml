# @package _global_
# python -m recipes.pix2pix experiment=pix2pix_published dataset.path=DIR
# Published: the settings of Isola et al. (2017). Not trained in full here.
defaults:
  - override /dataset: paired
  - override /model: pix2pix
  - override /augmentation: cyclegan

image_size: 256
batch_size: 1
epochs: 200
log_every: 100
optimizer:
  lr: 2e-4
  average_decay: null
task:
  adversarial: gan
  adversarial_weight: 1.0
  train_size: null
