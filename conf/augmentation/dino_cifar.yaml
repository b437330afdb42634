# DINO's views for 32 px: fewer and larger local views, and no blur. Our own choice.
# min_area is the smallest global crop, and the largest local one.
min_area: 0.4
flip: 0.5
strength: 0.5
local_views: 4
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
  - name: local_image
    count: ${augmentation.local_views}
    size: ${augmentation.local_size}
    scale: 0.5 # 16 px of 32, unless local_size is set
    operations:
      - _target_: framework.augment.operations.AreaCrop
        min_area: 0.1
        max_area: ${augmentation.min_area}
        interpolation: bicubic
      - *flip
      - *color
eval:
  - *normalize
