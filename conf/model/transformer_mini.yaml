# For tens of thousands of sentence pairs on a CPU.
name: transformer_mini
layers: 3
width: 128
feed_forward: 256
heads: 4
dropout: 0.1
