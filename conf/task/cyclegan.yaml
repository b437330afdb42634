# CycleGAN: translate both ways between unpaired images, and back again.
defaults:
  - /schema/CycleGANSettings@_here_
  - optional /presets@_global_.presets: cyclegan # holds no setting; a task that extends this inherits it
  - _self_

_target_: "framework.engines.{engine}.tasks.cyclegan.CycleGAN"
name: cyclegan
workload: framework.workloads.translation.Translation
