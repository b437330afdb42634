# Your own pairs of images: dataset.path=FOLDER, which holds trainA and trainB with equal names, or
# files with A and B side by side; or any two folders as dataset.a_path and dataset.b_path.
defaults:
  - /schema/UnpairedSettings@_here_
  - _self_
  - override /family@_global_.family: paired

_target_: framework.data.sources.paired.Paired
name: paired
aligned: true
