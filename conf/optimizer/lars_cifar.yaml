# SimCLR's published CIFAR-10 settings: a peak of 2.0 at a batch of 512.
name: lars
lr: 1.0
lr_scaling: linear
warmup_epochs: 10
weight_decay: 1e-4
