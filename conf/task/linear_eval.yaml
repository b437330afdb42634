# Train a new linear classifier on a frozen encoder.
defaults:
  - /schema/LinearEvalSettings@_here_
  - optional /presets@_global_.presets: linear_eval # holds no setting; a task that extends this inherits it
  - _self_

_target_: "framework.engines.{engine}.tasks.classify.Classify"
name: linear_eval
workload: framework.workloads.classification.Classification
freeze: 4
target: auto
