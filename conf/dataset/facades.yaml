# CycleGAN's facades and their labels, downloaded once to data_dir (35 MB).
defaults:
  - /schema/UnpairedSettings@_here_
  - _self_
  - override /family@_global_.family: unpaired

_target_: framework.data.sources.unpaired.Published
name: facades
