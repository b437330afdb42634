# VICReg: invariance, variance and covariance.
defaults:
  - /schema/VICRegSettings@_here_
  - optional /presets@_global_.presets: vicreg # holds no setting; a task that extends this inherits it
  - _self_

_target_: "framework.engines.{engine}.tasks.vicreg.VICReg"
name: vicreg
workload: framework.workloads.contrastive.Contrastive
