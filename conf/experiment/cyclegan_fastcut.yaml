# @package _global_
# python -m recipes.cyclegan experiment=cyclegan_fastcut
# Published: FastCUT (Park et al., 2020). Not trained in full here.
defaults:
  - override /task: cut
  - override /dataset: horse2zebra
  - override /family@_global_.family: unpaired

epochs: 200
optimizer:
  decay_from: 0.75
task:
  nce_weight: 10.0
  identity: false
  flip_equivariance: true
