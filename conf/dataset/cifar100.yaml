# CIFAR-100: 50,000 + 10,000 photos of 32 px, downloaded once to data_dir (169 MB).
defaults:
  - _self_
  - override /family@_global_.family: cifar

_target_: framework.data.sources.cifar.Cifar100
name: cifar100
