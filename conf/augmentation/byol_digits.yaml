# For the embedded 8x8 digits: crops of 6 to 8 source pixels. The two views are alike, since
# solarising or blurring would wipe out the strokes.
strength: 0.5

train:
  - _target_: framework.augment.operations.PixelCrop
    min_side: 6
    max_side: 8
  - _target_: framework.augment.operations.ColorDistortion
    strength: ${augmentation.strength}
    saturation: 0.0
    hue: 0.0
    grey_probability: 0.0
eval: []
