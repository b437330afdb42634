# For small Transformers and runs of a few thousand steps. Wider ones need adam_inverse_sqrt.
name: adamw
lr: 3e-3
beta2: 0.98
eps: 1e-9
schedule: linear
warmup_steps: 400
