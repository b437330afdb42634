# The defaults of DINO's code for ImageNet: BYOL's pair as global views, and small local views.
# min_area is the smallest global crop, and the largest local one.
min_area: 0.4
flip: 0.5
strength: 0.5
local_views: 8
local_size: null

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
  - name: local_image
    count: ${augmentation.local_views}
    size: ${augmentation.local_size}
    scale: 0.43 # 96 px of 224, unless local_size is set
    operations:
      - _target_: framework.augment.operations.AreaCrop
        min_area: 0.05
        max_area: ${augmentation.min_area}
        interpolation: bicubic
      - *flip
      - *color
      - _target_: framework.augment.operations.Blur
        probability: 0.5
eval:
  - _target_: framework.augment.operations.ResizeCenterCrop
    fraction: 0.875
    interpolation: bicubic
  - *normalize
