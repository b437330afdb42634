# SimCLR's published settings for a linear classifier on a frozen encoder.
name: sgd
lr: 0.1
lr_scaling: linear
nesterov: true
