# @package _global_
# Dozens to tens of thousands of images on one device. Our own choice, not a published recipe.
defaults:
  - /model: resnet18
  - /augmentation: whole
  - /optimizer: adamw
  - _self_

image_size: 224
batch_size: 16
epochs: 20
min_steps: 50
task:
  balance: auto
  fit_classifier: true
  freeze_batch_norm: true
  relative_lr: 0.0016
  zoom_numbers: false
  label_smoothing: 0.1
  smoothing_from: 20
augmentation:
  vertical_flip: 0.5
optimizer:
  lr: 2e-4 # without pretrained weights
  clip_norm: 1.0
