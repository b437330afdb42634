# CycleGAN's networks for 256 px: 9 residual blocks, and patches of 70 px. At 128 px it has 6 blocks.
name: cyclegan
filters: 64
downsamplings: 2
blocks: 9
skip: false
discriminator_filters: 64
discriminator_layers: 3
norm: instance
