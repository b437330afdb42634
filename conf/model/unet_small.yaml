# For short runs on crops of 16 to 64 px: it starts as the identity, and no norm hides the brightness.
name: unet_small
generator: unet
filters: 24
downsamplings: 2
blocks: 2
skip: true
discriminator_filters: 16
discriminator_layers: 2
norm: none
