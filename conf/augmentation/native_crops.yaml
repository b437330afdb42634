# Crops at the images' own scale, which is the one that predict translates at. Nothing is resampled.
flip: 0.5

train:
  - _target_: framework.augment.operations.NativeCrop
  - _target_: framework.augment.operations.Flip
    probability: ${augmentation.flip}
eval:
  - _target_: framework.augment.operations.NativeCrop
    center: true
