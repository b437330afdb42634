# @package _global_
# python -m recipes.classify experiment=classify_cifar10_fast
# airbench94 with Muon (Jordan, 2024). See docs/classify.md for its accuracy.
defaults:
  - override /dataset: cifar10
  - override /model: airbench
  - override /augmentation: cifar_fast
  - override /optimizer: muon

batch_size: 2000
epochs: 8
task:
  label_smoothing: 0.2
  tta: flip_shift
hardware:
  channels_last: true # faster on a CPU too
