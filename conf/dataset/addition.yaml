# Generated: two numbers of up to `length` digits, and their sum.
defaults:
  - /schema/ProblemSettings@_here_
  - _self_
  - override /family@_global_.family: addition

_target_: framework.data.text.generated.Addition
name: addition
vocabulary: bytes
length: 3
