# torchvision's first ImageNet recipe. At image_size=224, evaluation resizes to 256 and crops.
min_area: 0.08
flip: 0.5

train:
  - _target_: framework.augment.operations.AreaCrop
    min_area: ${augmentation.min_area}
  - _target_: framework.augment.operations.Flip
    probability: ${augmentation.flip}
  - &normalize
    _target_: framework.augment.operations.Normalize
    mean: [0.485, 0.456, 0.406]
    std: [0.229, 0.224, 0.225]
eval:
  - _target_: framework.augment.operations.ResizeCenterCrop
    fraction: 0.875
  - *normalize
