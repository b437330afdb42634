# DINO: self-distillation from global views to global and local ones.
defaults:
  - /schema/DINOSettings@_here_
  - optional /presets@_global_.presets: dino # holds no setting; a task that extends this inherits it
  - _self_

_target_: "framework.engines.{engine}.tasks.dino.DINO"
name: dino
workload: framework.workloads.contrastive.MultiCrop
