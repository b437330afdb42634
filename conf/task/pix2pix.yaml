# pix2pix: a U-Net learns from pairs, by L1 and a conditional PatchGAN.
defaults:
  - /schema/Pix2PixSettings@_here_
  - _self_

_target_: "framework.engines.{engine}.tasks.pix2pix.Pix2Pix"
name: pix2pix
workload: framework.workloads.translation.Translation
