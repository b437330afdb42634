# torchvision's second ImageNet recipe. TrivialAugment is torchvision's own, so Lightning only.
min_area: 0.08
flip: 0.5

train:
  - _target_: framework.augment.operations.AreaCrop
    min_area: ${augmentation.min_area}
  - _target_: framework.augment.operations.Flip
    probability: ${augmentation.flip}
  - _target_: torchvision.transforms.v2.TrivialAugmentWide
    interpolation: 2 # Pillow's number for bilinear
  - &normalize
    _target_: framework.augment.operations.Normalize
    mean: [0.485, 0.456, 0.406]
    std: [0.229, 0.224, 0.225]
  - _target_: framework.augment.operations.RandomErasing
    probability: 0.1
  - _target_: framework.augment.operations.Mix
    mixup: 0.2
    cutmix: 1.0
  - _target_: framework.augment.operations.Repeat
    times: 4
eval:
  - _target_: framework.augment.operations.ResizeCenterCrop
    fraction: 0.965 # 232 for a crop of 224
  - *normalize
