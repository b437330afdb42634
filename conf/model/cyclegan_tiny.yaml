# For 16 px: patches of 16 px.
name: cyclegan_tiny
filters: 8
downsamplings: 1
blocks: 2
skip: false
discriminator_filters: 16
discriminator_layers: 1
norm: instance
