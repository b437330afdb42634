# @package _global_
# python -m recipes.classify experiment=classify_resnet50_v1 dataset.path=IMAGENET
# torchvision's first ResNet-50 recipe. Published: 76.13% top-1, on 8 GPUs.
# Its BatchNorm spans one device. Lightning only.
defaults:
  - override /dataset: imagenet
  - override /model: torchvision
  - override /augmentation: imagenet
  - override /optimizer: sgd_imagenet

image_size: 224
batch_size: 256
epochs: 90
model:
  name: resnet50
  pretrained: false
  global_bn: false # each device normalises its own 32 images
task:
  decayed: all
