# For small grey images the two views are alike: solarising or blurring would wipe out the strokes.
defaults:
  - simclr_grey
