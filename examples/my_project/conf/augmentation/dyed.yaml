train:
  - _target_: framework.augment.operations.AreaCrop
    min_area: 0.5
  - _target_: framework.augment.operations.ColorDistortion
    strength: 0.5
  - _target_: dye.dye
    invert: 0.5
eval: []
