# @package _global_
# python -m recipes.classify experiment=classify_cifar10_fast
# airbench94 with Muon (Jordan, 2024). Unlike ours, the original computes in 16 bits throughout,
# whitens by the first 5,000 images and not a sample, and reports a summed loss.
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
