# Train a new classifier together with a pretrained encoder.
defaults:
  - /schema/FinetuneSettings@_here_
  - optional /presets@_global_.presets: finetune # holds no setting; a task that extends this inherits it
  - _self_

_target_: "framework.engines.{engine}.tasks.classify.Classify"
name: finetune
workload: framework.workloads.classification.Classification
target: auto
