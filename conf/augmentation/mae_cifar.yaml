# MAE's policy for 32 px, with milder crops. Our own choice.
min_area: 0.5
flip: 0.5

train:
  - _target_: framework.augment.operations.AreaCrop
    min_area: ${augmentation.min_area}
    interpolation: bicubic
  - _target_: framework.augment.operations.Flip
    probability: ${augmentation.flip}
  - &normalize
    _target_: framework.augment.operations.Normalize
    mean: [0.4914, 0.4822, 0.4465]
    std: [0.2470, 0.2435, 0.2616]
eval:
  - *normalize
