# @package _global_
# python -m recipes.classify experiment=classify_resnet50_v2 dataset.path=IMAGENET
# torchvision's second ResNet-50 recipe. Published: 80.86% top-1, on 8 GPUs.
# Its BatchNorm spans one device. Lightning only.
defaults:
  - override /dataset: imagenet
  - override /model: torchvision
  - override /augmentation: imagenet_v2
  - override /optimizer: sgd_imagenet

image_size: 224
batch_size: 1024
epochs: 600
model:
  name: resnet50
  pretrained: false
  global_bn: false # each device normalises its own 128 images
task:
  train_size: 176
  label_smoothing: 0.1
  decayed: weights_and_biases
optimizer:
  lr: 0.125 # 0.5 at this batch
  weight_decay: 2e-5
  schedule: cosine
  warmup_epochs: 5
  warmup_from: 0.01
  per_epoch: true
  average_every: 32
  average_decay: 0.998908 # 1 - (1 - 0.99998) * 1024 * 32 / 600
