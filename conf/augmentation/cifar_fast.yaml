# airbench's policy for short CIFAR-10 schedules: shifts of up to 2 pixels, and alternating flips.
cutout: 0

train:
  - _target_: framework.augment.operations.PadCrop
    padding: 2
    mode: reflect
  - _target_: framework.augment.operations.AlternatingFlip
  - &normalize
    _target_: framework.augment.operations.Normalize
    mean: [0.4914, 0.4822, 0.4465]
    std: [0.2470, 0.2435, 0.2616]
  - _target_: framework.augment.operations.Cutout
    size: ${augmentation.cutout}
    inside: true
eval:
  - *normalize
