# A public model, on Lightning: model=torchvision model.name=resnet50
defaults:
  - /schema/ModelSettings@_here_
  - _self_

_target_: framework.engines.lightning.models.public.Torchvision
name: ???
pretrained: true
options: {}
