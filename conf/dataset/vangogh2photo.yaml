# CycleGAN's paintings by Van Gogh (A) and photos (B), downloaded once to data_dir (307 MB).
defaults:
  - /schema/UnpairedSettings@_here_
  - _self_
  - override /family@_global_.family: unpaired

_target_: framework.data.sources.unpaired.Published
name: vangogh2photo
