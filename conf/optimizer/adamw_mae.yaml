# MAE's published settings for ImageNet.
name: adamw
lr: 1.5e-4
lr_scaling: linear
warmup_epochs: 40
weight_decay: 0.05
beta2: 0.95
