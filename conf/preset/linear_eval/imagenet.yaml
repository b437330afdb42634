# @package _global_
# SimCLR's published linear evaluation on ImageNet.
defaults:
  - /model: resnet50
  - /augmentation: simclr
  - /optimizer: sgd_linear_eval
  - _self_

image_size: 224
batch_size: 4096
epochs: 90
augmentation: # crops and flips only
  strength: 0.0
  blur: 0.0
optimizer:
  weight_decay: 1e-6
task:
  decayed: weights_and_biases
