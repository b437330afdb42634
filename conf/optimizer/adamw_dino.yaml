# DINO's published settings for a ViT on ImageNet. Its code clips each tensor's gradient apart.
name: adamw
lr: 5e-4
lr_scaling: linear
warmup_epochs: 10
weight_decay: 0.04
final_weight_decay: 0.4
clip_norm: 3.0
