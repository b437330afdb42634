# Any torch module or Keras model that turns images into features:
# model=custom model._target_=mine.Net +model.options.width=64
_target_: ???
name: custom
options: {}
