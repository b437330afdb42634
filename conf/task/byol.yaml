# BYOL: predict a momentum teacher's projection of the other view.
defaults:
  - /schema/BYOLSettings@_here_
  - optional /presets@_global_.presets: byol # holds no setting; a task that extends this inherits it
  - _self_

_target_: "framework.engines.{engine}.tasks.byol.BYOL"
name: byol
workload: framework.workloads.contrastive.Contrastive
