# Resize to 286/256 of the size whatever the aspect, crop at random, flip, and scale to [-1, 1].
flip: 0.5

train:
  - _target_: framework.augment.operations.ResizeCrop
    scale: 1.1171875
  - _target_: framework.augment.operations.Flip
    probability: ${augmentation.flip}
  - _target_: framework.augment.operations.Normalize
    mean: 0.5
    std: 0.5
eval:
  - _target_: framework.augment.operations.Normalize
    mean: 0.5
    std: 0.5
