# Enough for the generated problems.
name: transformer_micro
layers: 2
width: 64
feed_forward: 128
heads: 4
dropout: 0.0
