# 1,797 handwritten digits of 8 px, embedded in scikit-learn: no download.
defaults:
  - _self_
  - override /family@_global_.family: digits

_target_: framework.data.sources.digits.Digits
name: digits
