# tensor2tensor's schedule. Its peak is 2 / sqrt(model.width * warmup_steps): this is for width 512.
name: adamw
lr: 9.882e-4
beta2: 0.997
eps: 1e-9
schedule: inverse_sqrt
warmup_steps: 8000
