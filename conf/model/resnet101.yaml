# ResNet-101, with bottleneck blocks.
name: resnet101
depth: 101
width: 1.0
stem: auto
sk_ratio: 0.0
se_ratio: 0.0
global_bn: true
