# MoCo v3: pick the other view among a momentum teacher's keys.
defaults:
  - /schema/MoCoSettings@_here_
  - optional /presets@_global_.presets: moco # holds no setting; a task that extends this inherits it
  - _self_

_target_: "framework.engines.{engine}.tasks.moco.MoCo"
name: moco
workload: framework.workloads.contrastive.Contrastive
