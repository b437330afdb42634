# The defaults of the SimCLR reference code.
name: lars
lr: 0.3
lr_scaling: linear
warmup_epochs: 10
weight_decay: 1e-6
