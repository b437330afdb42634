# CycleGAN's paintings by Monet (A) and photos (B), downloaded once to data_dir (305 MB).
defaults:
  - /schema/UnpairedSettings@_here_
  - _self_
  - override /family@_global_.family: unpaired_identity

_target_: framework.data.sources.unpaired.Published
name: monet2photo
