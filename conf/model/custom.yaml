# Any torch module or Keras model that turns images into features:
# model=custom model._target_=mine.Net +model.options.width=64
defaults:
  - /schema/ModelSettings@_here_
  - _self_

_target_: ???
name: custom
options: {}
