# For 64 px on a CPU: a quarter of the width, and patches of 34 px.
name: cyclegan_small
filters: 16
downsamplings: 2
blocks: 4
discriminator_filters: 24
discriminator_layers: 2
norm: instance
