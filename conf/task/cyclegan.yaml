defaults:
  - /schema/CycleGANSettings@_here_
  - _self_

_target_: "framework.engines.{engine}.tasks.cyclegan.CycleGAN"
name: cyclegan
workload: framework.workloads.translation.Translation
