# The whole image, squeezed into a square, so that nothing at its edges is lost.
# Half of the training images are zoomed into; augmentation.min_area=1 stops that.
min_area: 0.4
flip: 0.5
vertical_flip: 0.0
quarter_turn: 0.0

train:
  - _target_: framework.augment.operations.ZoomCrop
    min_area: ${augmentation.min_area}
  - _target_: framework.augment.operations.Flip
    probability: ${augmentation.flip}
  - _target_: framework.augment.operations.VerticalFlip
    probability: ${augmentation.vertical_flip}
  - _target_: framework.augment.operations.QuarterTurn
    probability: ${augmentation.quarter_turn}
  - &normalize
    _target_: framework.augment.operations.Normalize
    mean: [0.485, 0.456, 0.406]
    std: [0.229, 0.224, 0.225]
eval:
  - _target_: framework.augment.operations.Resize
  - *normalize
