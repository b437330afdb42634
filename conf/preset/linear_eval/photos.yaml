# @package _global_
# Logistic or ridge regression on the features of whole images, in one pass over them.
# With epochs above 0, the classifier goes on from there on augmented images.
defaults:
  - /model: resnet18
  - /augmentation: whole
  - /optimizer: adamw
  - _self_

image_size: 224
batch_size: 64
epochs: 0
task:
  balance: auto
  fit_classifier: true
