# tensor2tensor's transformer_big.
name: transformer_big
layers: 6
width: 1024
feed_forward: 4096
heads: 16
dropout: 0.3
attention_dropout: 0.1
relu_dropout: 0.1
