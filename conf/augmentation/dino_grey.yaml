# DINO's views for small grey images, where a mirror image can be another class. Our own choice.
# min_area is the smallest global crop, and the largest local one.
min_area: 0.5
flip: 0.0
strength: 0.5
local_views: 4
local_size: null

train:
  - _target_: framework.augment.operations.AreaCrop
    min_area: ${augmentation.min_area}
    interpolation: bicubic
  - &flip
    _target_: framework.augment.operations.Flip
    probability: ${augmentation.flip}
  - &color
    _target_: framework.augment.operations.ColorDistortion
    strength: ${augmentation.strength}
    saturation: 0.0
    hue: 0.0
    grey_probability: 0.0
views:
  - count: 2 # with the operations of train
  - name: local_image
    count: ${augmentation.local_views}
    size: ${augmentation.local_size}
    scale: 0.57 # 16 px of 28, unless local_size is set
    operations:
      - _target_: framework.augment.operations.AreaCrop
        min_area: 0.2
        max_area: ${augmentation.min_area}
        interpolation: bicubic
      - *flip
      - *color
eval: []
