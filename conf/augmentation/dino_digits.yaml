# DINO's views for the embedded 8x8 digits: global crops of 6 to 8 source pixels, local ones of 4 to 6.
strength: 0.5
local_views: 2
local_size: null

train:
  - _target_: framework.augment.operations.PixelCrop
    min_side: 6
    max_side: 8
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
    scale: 0.67 # 8 px of 12, unless local_size is set
    operations:
      - _target_: framework.augment.operations.PixelCrop
        min_side: 4
        max_side: 6
      - *color
eval: []
