# MNIST: 60,000 + 10,000 digits of 28 px, downloaded once to data_dir (12 MB).
defaults:
  - _self_
  - override /family@_global_.family: mnist

_target_: framework.data.sources.mnist.Mnist
name: mnist
