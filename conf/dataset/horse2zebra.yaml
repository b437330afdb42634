# CycleGAN's horses (A) and zebras (B), downloaded once to data_dir (117 MB).
defaults:
  - /schema/UnpairedSettings@_here_
  - _self_
  - override /family@_global_.family: unpaired_identity

_target_: framework.data.sources.unpaired.Published
name: horse2zebra
