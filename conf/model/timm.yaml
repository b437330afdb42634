# A public model, on Lightning: model=timm model.name=resnet18.a1_in1k
defaults:
  - /schema/ModelSettings@_here_
  - _self_

_target_: framework.engines.lightning.models.public.Timm
name: ???
pretrained: true
options: {}
