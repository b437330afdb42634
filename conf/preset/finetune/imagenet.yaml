# @package _global_
# SimCLR's published fine-tuning, with task.label_fraction=0.01 task.projection_layer=1.
defaults:
  - /model: resnet50
  - /augmentation: simclr
  - /optimizer: lars_finetune
  - _self_

image_size: 224
batch_size: 1024
epochs: 60
augmentation: # crops and flips only
  strength: 0.0
  blur: 0.0
