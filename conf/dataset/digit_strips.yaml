# Generated, image to text: a row of scikit-learn's handwritten digits, and what it says.
defaults:
  - /schema/ProblemSettings@_here_
  - _self_
  - override /family@_global_.family: generated

_target_: framework.data.text.strips.DigitStrips
name: digit_strips
vocabulary: symbols
length: 6
