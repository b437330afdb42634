# Train a new linear classifier on a frozen encoder.
defaults:
  - /schema/ClassifySettings@_here_
  - _self_

_target_: "framework.engines.{engine}.tasks.classify.Classify"
name: linear_eval
workload: framework.workloads.classification.Classification
freeze: 4
