# Generated: letters, and the same letters in alphabetical order.
defaults:
  - /schema/ProblemSettings@_here_
  - _self_
  - override /family@_global_.family: generated

_target_: framework.data.text.generated.Sort
name: sort
vocabulary: symbols
