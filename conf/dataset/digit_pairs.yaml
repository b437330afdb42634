# Each embedded digit at 16 px, white on black (A), and gold on blue (B). No download.
defaults:
  - /schema/UnpairedSettings@_here_
  - _self_
  - override /family@_global_.family: digit_pairs

_target_: framework.data.sources.digit_styles.DigitPairs
name: digit_pairs
aligned: true
