# @package _global_
# The schedule of torchvision's first ResNet-50 recipe, with our ResNet, on either engine.
defaults:
  - /model: resnet50
  - /augmentation: imagenet
  - /optimizer: sgd_imagenet
  - _self_

image_size: 224
batch_size: 256
epochs: 90
task:
  decayed: all
