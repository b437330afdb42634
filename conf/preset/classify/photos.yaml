# @package _global_
# Hundreds to tens of thousands of photos on one device. Our own choice, not a published recipe.
defaults:
  - /model: resnet18
  - /augmentation: imagenet
  - /optimizer: adamw
  - _self_

image_size: 224
batch_size: 64
epochs: 100
min_steps: 200
task:
  balance: auto
  label_smoothing: 0.1
augmentation:
  min_area: 0.35
