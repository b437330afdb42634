# For MAE on the embedded digits, whose masks are all the augmentation that it needs.
train:
  - &normalize
    _target_: framework.augment.operations.Normalize
    mean: 0.3
    std: 0.38
eval:
  - *normalize
