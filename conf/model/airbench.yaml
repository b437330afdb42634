# The eight-layer network of airbench94, for images of about 32 px.
_target_: "framework.engines.{engine}.models.airbench.Airbench"
name: airbench
width: 1.0
global_bn: true
