# Your own images in two domains: dataset.path=FOLDER, which holds trainA, trainB, testA and testB,
# or any two folders as dataset.a_path and dataset.b_path.
defaults:
  - /schema/UnpairedSettings@_here_
  - _self_
  - override /family@_global_.family: own_domains

_target_: framework.data.sources.unpaired.Unpaired
name: unpaired
