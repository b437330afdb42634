# tensor2tensor's transformer_small.
name: transformer_small
layers: 2
width: 256
feed_forward: 1024
heads: 4
dropout: 0.1
