# A Vision Transformer for the digits, and for trying things out on a CPU.
_target_: "framework.engines.{engine}.models.vit.ViT"
name: vit_micro
depth: 4
width: 64
heads: 4
options:
  layer_scale: 0.1 # so that it bears the learning rate of a small ResNet
