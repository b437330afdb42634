# tensor2tensor's transformer_tiny.
name: transformer_tiny
layers: 2
width: 128
feed_forward: 512
heads: 4
dropout: 0.1
