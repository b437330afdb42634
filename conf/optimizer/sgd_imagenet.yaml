# torchvision's first ImageNet recipe: 0.1 at a batch of 256, divided by 10 every 30 epochs.
name: sgd
lr: 0.1
lr_scaling: linear
weight_decay: 1e-4
schedule: step
step_epochs: 30
step_factor: 0.1
