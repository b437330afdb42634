# The usual policy for CIFAR: pad with black and crop, then flip. Add cutout with augmentation.cutout=16.
flip: 0.5
cutout: 0

train:
  - _target_: framework.augment.operations.PadCrop
    padding: 4
  - _target_: framework.augment.operations.Flip
    probability: ${augmentation.flip}
  - &normalize
    _target_: framework.augment.operations.Normalize
    mean: [0.4914, 0.4822, 0.4465]
    std: [0.2470, 0.2435, 0.2616]
  - _target_: framework.augment.operations.Cutout
    size: ${augmentation.cutout}
eval:
  - *normalize
