# Generated, without inputs: runs of evenly spaced numbers, for a language model.
defaults:
  - /schema/ProblemSettings@_here_
  - _self_
  - override /family@_global_.family: counting

_target_: framework.data.text.generated.Counting
name: counting
vocabulary: symbols
