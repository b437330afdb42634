# BYOL's pair for ImageNet, which MoCo v3, Barlow Twins and VICReg took over: the first view is
# always blurred, and the second seldom, but sometimes solarised.
min_area: 0.08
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
  - _target_: framework.augment.operations.Blur
    probability: 1.0
  - &normalize
    _target_: framework.augment.operations.Normalize
    mean: [0.485, 0.456, 0.406]
    std: [0.229, 0.224, 0.225]
views:
  - {} # the operations of train
  - operations:
      - *crop
      - *flip
      - *color
      - _target_: framework.augment.operations.Blur
        probability: 0.1
      - _target_: framework.augment.operations.Solarize
        probability: 0.2
eval:
  - _target_: framework.augment.operations.ResizeCenterCrop
    fraction: 0.875
    interpolation: bicubic
  - *normalize
