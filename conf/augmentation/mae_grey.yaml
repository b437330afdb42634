# MAE's policy for small grey images, where a mirror image can be another class. Our own choice.
min_area: 0.7
flip: 0.0

train:
  - _target_: framework.augment.operations.AreaCrop
    min_area: ${augmentation.min_area}
    interpolation: bicubic
  - _target_: framework.augment.operations.Flip
    probability: ${augmentation.flip}
  - &normalize
    _target_: framework.augment.operations.Normalize
    mean: 0.5
    std: 0.5
eval:
  - *normalize
