# SimCLR's two views, projection head and kNN evaluation, with another step.
defaults:
  - simclr
  - _self_

_target_: barlow_twins.BarlowTwins
name: barlow_twins
head:
  layers: 2
  out_dim: 64
options:
  redundancy_weight: 0.02
