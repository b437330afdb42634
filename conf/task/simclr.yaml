# SimCLR: tell an image's other view from the rest of the batch.
defaults:
  - /schema/SimCLRSettings@_here_
  - optional /presets@_global_.presets: simclr # holds no setting; a task that extends this inherits it
  - _self_

_target_: "framework.engines.{engine}.tasks.simclr.SimCLR"
name: simclr
workload: framework.workloads.contrastive.Contrastive
