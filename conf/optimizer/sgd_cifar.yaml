# The customary settings for a classifier on CIFAR: a peak of 0.1 at a batch of 128.
name: sgd
lr: 0.2
lr_scaling: linear
warmup_epochs: 1
weight_decay: 5e-4
nesterov: true
