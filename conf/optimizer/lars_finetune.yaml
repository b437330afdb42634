# SimCLR's published settings for fine-tuning on ImageNet.
name: lars
lr: 0.005
lr_scaling: sqrt
