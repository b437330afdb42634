# The whole image, squeezed into a square, so that nothing at its edges is lost.
flip: 0.5
vertical_flip: 0.0
quarter_turn: 0.0

train:
  - &resize
    _target_: framework.augment.operations.Resize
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
  - *resize
  - *normalize
