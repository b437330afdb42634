# CycleGAN's apples (A) and oranges (B), downloaded once to data_dir (78 MB).
defaults:
  - /schema/UnpairedSettings@_here_
  - _self_
  - override /family@_global_.family: unpaired

_target_: framework.data.sources.unpaired.Published
name: apple2orange
