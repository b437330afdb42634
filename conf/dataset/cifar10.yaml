# CIFAR-10: 50,000 + 10,000 photos of 32 px, downloaded once to data_dir (170 MB).
defaults:
  - _self_
  - override /family@_global_.family: cifar

_target_: framework.data.sources.cifar.Cifar10
name: cifar10
