# Nesterov momentum, as in the SimCLR reference code.
name: sgd
lr: 0.06
lr_scaling: linear
warmup_epochs: 1
weight_decay: 5e-4
nesterov: true
