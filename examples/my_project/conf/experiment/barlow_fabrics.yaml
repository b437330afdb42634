# @package _global_
# python -m recipes.simclr --config-dir conf experiment=barlow_fabrics
defaults:
  - override /dataset: fabrics
  - override /augmentation: dyed
  - override /model: small_net
  - override /task: barlow_twins
  - override /optimizer: adamw_short

image_size: 24
batch_size: 64
epochs: 6
