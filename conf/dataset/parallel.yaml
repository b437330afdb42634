# Your own pairs: dataset=parallel dataset.path=FOLDER dataset.source=en dataset.target=de
defaults:
  - /schema/ProblemSettings@_here_
  - _self_
  - override /family@_global_.family: sentences

_target_: framework.data.text.parallel.Parallel
name: parallel
