# tensor2tensor's transformer_base.
name: transformer_base
layers: 6
width: 512
feed_forward: 2048
heads: 8
dropout: 0.1
