# ResNet-200, with bottleneck blocks.
name: resnet200
depth: 200
width: 1.0
stem: auto
sk_ratio: 0.0
se_ratio: 0.0
global_bn: true
