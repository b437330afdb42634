# The eight-layer network of airbench94, for images of about 32 px. Before the first step, its first layer
# is fitted to whiten 5,000 training images.
_target_: "framework.engines.{engine}.models.airbench.Airbench"
name: airbench
width: 1.0
global_bn: true
