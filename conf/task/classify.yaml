# Train the whole network on labelled images.
defaults:
  - /schema/ClassifySettings@_here_
  - _self_

_target_: "framework.engines.{engine}.tasks.classify.Classify"
name: classify
workload: framework.workloads.classification.Classification
