# pix2pix's networks for 256 px: a U-Net down to one pixel, and patches of 70 px.
name: pix2pix
generator: unet
filters: 64
downsamplings: 8
blocks: 0
dropout: 0.5
discriminator_filters: 64
discriminator_layers: 3
norm: batch
