# For small Transformers and runs of a few thousand steps.
name: adamw
lr: 3e-3
beta2: 0.98
eps: 1e-9
schedule: linear
warmup_steps: 400
