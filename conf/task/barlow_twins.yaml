# Barlow Twins: pull the views' cross-correlation to the identity.
defaults:
  - /schema/BarlowTwinsSettings@_here_
  - optional /presets@_global_.presets: barlow_twins # holds no setting; a task that extends this inherits it
  - _self_

_target_: "framework.engines.{engine}.tasks.barlow_twins.BarlowTwins"
name: barlow_twins
workload: framework.workloads.contrastive.Contrastive
