# SimCLR's published ImageNet settings: a peak of 4.8 at a batch of 4096.
name: lars
lr: 0.075
lr_scaling: sqrt
warmup_epochs: 10
weight_decay: 1e-4
