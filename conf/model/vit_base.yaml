# ViT-B. With published weights: model.name=google/vit-base-patch16-224
_target_: "framework.engines.{engine}.models.vit.ViT"
name: vit_base
depth: 12
width: 768
heads: 12
options: {}
