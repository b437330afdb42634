# BYOL's pair for 32 px: milder crops, and no blur. Our own choice.
min_area: 0.2
flip: 0.5
strength: 0.5

train:
  - &crop
    _target_: framework.augment.operations.AreaCrop
    min_area: ${augmentation.min_area}
    interpolation: bicubic
  - &flip
    _target_: framework.augment.operations.Flip
    probability: ${augmentation.flip}
  - &color
    _target_: framework.augment.operations.ColorDistortion
    strength: ${augmentation.strength}
    saturation: 0.4
  - &normalize
    _target_: framework.augment.operations.Normalize
    mean: [0.4914, 0.4822, 0.4465]
    std: [0.2470, 0.2435, 0.2616]
views:
  - {} # the operations of train
  - operations:
      - *crop
      - *flip
      - *color
      - _target_: framework.augment.operations.Solarize
        probability: 0.2
eval:
  - *normalize
