# Train the whole network on labelled images.
defaults:
  - /schema/ClassifySettings@_here_
  - optional /presets@_global_.presets: classify # holds no setting; a task that extends this inherits it
  - _self_

_target_: "framework.engines.{engine}.tasks.classify.Classify"
name: classify
workload: framework.workloads.classification.Classification
target: auto
