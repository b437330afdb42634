# For the embedded 8x8 digits: crops of 5 to 8 source pixels, and no flip.
strength: 0.5

train:
  - _target_: framework.augment.operations.PixelCrop
    min_side: 5
    max_side: 8
  - _target_: framework.augment.operations.ColorDistortion
    strength: ${augmentation.strength}
    saturation: 0.0
    hue: 0.0
    grey_probability: 0.0
eval: []
