# ViT-Ti. With published weights: model.name=timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k
_target_: "framework.engines.{engine}.models.vit.ViT"
name: vit_tiny
depth: 12
width: 192
heads: 3
options: {}
