# CycleGAN's aerial photos and maps, downloaded once to data_dir (1.5 GB).
defaults:
  - /schema/UnpairedSettings@_here_
  - _self_
  - override /family@_global_.family: unpaired

_target_: framework.data.sources.unpaired.Published
name: maps
