# Fashion-MNIST: 60,000 + 10,000 garments of 28 px, downloaded once to data_dir (31 MB).
defaults:
  - _self_
  - override /family@_global_.family: mnist

_target_: framework.data.sources.mnist.FashionMnist
name: fashion_mnist
