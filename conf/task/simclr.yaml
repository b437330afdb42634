defaults:
  - /schema/SimCLRSettings@_here_
  - _self_

_target_: "framework.engines.{engine}.tasks.simclr.SimCLR"
name: simclr
workload: framework.workloads.contrastive.Contrastive
