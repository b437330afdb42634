# For small grey images such as MNIST's, where a mirror image can be another class.
min_area: 0.3
flip: 0.0
strength: 0.5

train:
  - _target_: framework.augment.operations.AreaCrop
    min_area: ${augmentation.min_area}
    interpolation: bicubic
  - _target_: framework.augment.operations.Flip
    probability: ${augmentation.flip}
  - _target_: framework.augment.operations.ColorDistortion
    strength: ${augmentation.strength}
    saturation: 0.0
    hue: 0.0
    grey_probability: 0.0
eval: []
