# MAE: predict the pixels of hidden patches, with a ViT.
defaults:
  - /schema/MAESettings@_here_
  - optional /presets@_global_.presets: mae # holds no setting; a task that extends this inherits it
  - _self_

_target_: "framework.engines.{engine}.tasks.mae.MAE"
name: mae
workload: framework.workloads.contrastive.MaskedImages
