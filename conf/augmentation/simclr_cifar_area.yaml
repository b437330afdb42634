# simclr_cifar with milder crops, uniform in area, for short schedules.
min_area: 0.2
flip: 0.5
strength: 0.5
blur: 0.0

train:
  - _target_: framework.augment.operations.AreaCrop
    min_area: ${augmentation.min_area}
    interpolation: bicubic
  - _target_: framework.augment.operations.Flip
    probability: ${augmentation.flip}
  - _target_: framework.augment.operations.ColorDistortion
    strength: ${augmentation.strength}
  - _target_: framework.augment.operations.Blur
    probability: ${augmentation.blur}
eval:
  - _target_: framework.augment.operations.CenterCrop
    fraction: 0.875
    whole_up_to: 32
