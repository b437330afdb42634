# Generated: letters, and the same letters backwards.
defaults:
  - /schema/ProblemSettings@_here_
  - _self_
  - override /family@_global_.family: generated

_target_: framework.data.text.generated.Reverse
name: reverse
vocabulary: symbols
