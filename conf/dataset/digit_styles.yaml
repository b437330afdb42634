# The embedded digits at 16 px: white on black (A), and gold on blue (B). No download.
defaults:
  - /schema/UnpairedSettings@_here_
  - _self_
  - override /family@_global_.family: digit_styles

_target_: framework.data.sources.digit_styles.DigitStyles
name: digit_styles
aligned: true
