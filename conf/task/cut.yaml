# Contrastive unpaired translation: from A to B only.
defaults:
  - /schema/CUTSettings@_here_
  - optional /presets@_global_.presets: cut # holds no setting; a task that extends this inherits it
  - _self_

_target_: "framework.engines.{engine}.tasks.cut.CUT"
name: cut
workload: framework.workloads.translation.Translation
