# @package _global_
# python -m recipes.cyclegan experiment=cyclegan_horse2zebra
# Published: the settings of Zhu et al. (2017), which dataset=horse2zebra brings. Not trained here.
defaults:
  - override /dataset: horse2zebra
