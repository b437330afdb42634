# SimCLR's policy for ImageNet, and for photos in general.
min_area: 0.1
flip: 0.5
strength: 1.0
blur: 0.5

train:
  - _target_: framework.augment.operations.SimclrCrop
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
