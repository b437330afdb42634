# ViT-S. With published weights: model.name=facebook/dinov2-small
_target_: "framework.engines.{engine}.models.vit.ViT"
name: vit_small
depth: 12
width: 384
heads: 6
options: {}
