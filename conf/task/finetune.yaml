# Train a new classifier together with a pretrained encoder.
defaults:
  - /schema/ClassifySettings@_here_
  - _self_

_target_: "framework.engines.{engine}.tasks.classify.Classify"
name: finetune
workload: framework.workloads.classification.Classification
