# For MAE on the embedded digits: the mild crops that classification has.
defaults:
  - digits
