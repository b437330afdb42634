# CycleGAN's Yosemite in summer (A) and in winter (B), downloaded once to data_dir (133 MB).
defaults:
  - /schema/UnpairedSettings@_here_
  - _self_
  - override /family@_global_.family: unpaired

_target_: framework.data.sources.unpaired.Published
name: summer2winter_yosemite
