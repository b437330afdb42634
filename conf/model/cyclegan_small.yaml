# For 64 px on a CPU: a quarter of the width, a skip from input to output, and patches of 34 px.
name: cyclegan_small
filters: 16
downsamplings: 2
blocks: 2
skip: true
discriminator_filters: 24
discriminator_layers: 2
norm: instance
