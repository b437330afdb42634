# A public model, on Lightning: model=huggingface model.name=facebook/dinov2-small
defaults:
  - /schema/ModelSettings@_here_
  - _self_

_target_: framework.engines.lightning.models.public.HuggingFace
name: ???
pretrained: true
options: {}
