# @package _global_
# The rate and the decay are those of SimCLR's distillation demo, and the rest is our own choice.
defaults:
  - /model: resnet50
  - /augmentation: simclr
  - /optimizer: lars
  - _self_

image_size: 224
batch_size: 1024
epochs: 100
augmentation: # crops and flips only
  strength: 0.0
  blur: 0.0
optimizer:
  lr: 2.0
  lr_scaling: none
  warmup_epochs: 0
  weight_decay: 1e-4
