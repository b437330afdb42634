# @package _global_
# A first run, on any laptop. Local views of so small an image lower its score.
defaults:
  - /model: resnet10_quarter
  - /augmentation: dino_digits
  - /optimizer: adamw_short
  - _self_

image_size: 12
batch_size: 128
epochs: 36
augmentation:
  local_views: 0
task:
  projector:
    hidden_dim: 256
    out_dim: 64
  prototypes: 1024
  momentum: 0.9
  head_batch_norm: true
  teacher_temperature: 0.07
  freeze_prototypes: 1.0
  knn_k: 20
