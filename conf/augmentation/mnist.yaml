# For classifying small grey images. Clothes may be mirrored (augmentation.flip=0.5), digits not.
flip: 0.0
cutout: 0

train:
  - _target_: framework.augment.operations.PadCrop
    padding: 2
  - _target_: framework.augment.operations.Flip
    probability: ${augmentation.flip}
  - &normalize
    _target_: framework.augment.operations.Normalize
    mean: 0.5
    std: 0.5
  - _target_: framework.augment.operations.Cutout
    size: ${augmentation.cutout}
eval:
  - *normalize
