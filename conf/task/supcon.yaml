# SupCon: SimCLR in which the images of a class attract each other.
defaults:
  - /schema/SupConSettings@_here_
  - optional /presets@_global_.presets: supcon # holds no setting; a task that extends this inherits it
  - _self_

_target_: "framework.engines.{engine}.tasks.supcon.SupCon"
name: supcon
workload: framework.workloads.contrastive.SupervisedContrastive
