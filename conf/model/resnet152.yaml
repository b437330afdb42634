# ResNet-152, with bottleneck blocks.
name: resnet152
depth: 152
width: 1.0
stem: auto
sk_ratio: 0.0
se_ratio: 0.0
global_bn: true
