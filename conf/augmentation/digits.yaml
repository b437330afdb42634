# For classifying the embedded 8x8 digits: crops of 7 or 8 source pixels, and no flip.
train:
  - _target_: framework.augment.operations.PixelCrop
    min_side: 7
    max_side: 8
eval: []
