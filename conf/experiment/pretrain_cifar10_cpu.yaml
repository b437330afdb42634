# @package _global_
# python -m recipes.pretrain --multirun experiment=pretrain_cifar10_cpu \
#   task=simclr,byol,moco,barlow_twins,vicreg,supcon,dino,mae,distill_features
# One small network and one budget. Each method's settings are in conf/preset/TASK/cifar_cpu.yaml.
defaults:
  - override /dataset: cifar10
  - override /family@_global_.family: cifar_cpu

eval_every: 0
task:
  knn_bank: 20000
hardware:
  channels_last: true # also beside a teacher
