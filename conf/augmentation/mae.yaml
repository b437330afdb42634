# MAE's policy for ImageNet: crops and flips only. The task asks for the patch masks itself.
min_area: 0.2
flip: 0.5

train:
  - _target_: framework.augment.operations.AreaCrop
    min_area: ${augmentation.min_area}
    interpolation: bicubic
  - _target_: framework.augment.operations.Flip
    probability: ${augmentation.flip}
  - &normalize
    _target_: framework.augment.operations.Normalize
    mean: [0.485, 0.456, 0.406]
    std: [0.229, 0.224, 0.225]
eval:
  - _target_: framework.augment.operations.ResizeCenterCrop
    fraction: 0.875
    interpolation: bicubic
  - *normalize
