# MNIST: 60,000 + 10,000 digits of 28 px, downloaded once to data_dir (12 MB).
defaults:
  - _self_
  - override /family: mnist

_target_: framework.data.sources.mnist.Mnist
name: mnist
