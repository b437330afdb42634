# For small batches and full-sized networks.
name: adamw
lr: 1e-3
warmup_epochs: 1
weight_decay: 0.05
