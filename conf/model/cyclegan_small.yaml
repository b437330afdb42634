# For 128 px on a CPU: a quarter of the width, a skip from input to output, and patches of 34 px.
name: cyclegan_small
filters: 16
downsamplings: 2
blocks: 4
skip: true
discriminator_filters: 32
discriminator_layers: 2
norm: instance
discriminator_norm: false
