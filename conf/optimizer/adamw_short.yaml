# For narrow networks and runs of a few hundred steps.
name: adamw
lr: 0.01
warmup_epochs: 0.5
weight_decay: 0.1
