# CycleGAN's Adam: a constant rate for half of the run, and then a straight line to 0.
name: adamw
lr: 2e-4
beta1: 0.5
schedule: linear
decay_from: 0.5
