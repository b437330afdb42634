# For a few epochs on centred grey images: shifts of a pixel.
train:
  - _target_: framework.augment.operations.PadCrop
    padding: 1
  - &normalize
    _target_: framework.augment.operations.Normalize
    mean: 0.5
    std: 0.5
eval:
  - *normalize
