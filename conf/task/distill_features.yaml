# Learn a frozen teacher's features, without labels: task=distill_features task.teacher=RUN
defaults:
  - /schema/DistillFeaturesSettings@_here_
  - optional /presets@_global_.presets: distill_features # holds no setting; a task that extends this inherits it
  - _self_

_target_: "framework.engines.{engine}.tasks.distill_features.DistillFeatures"
name: distill_features
workload: framework.workloads.contrastive.FeatureDistillation
