# ResNet-34, the deepest with basic blocks.
name: resnet34
depth: 34
width: 1.0
stem: auto
sk_ratio: 0.0
se_ratio: 0.0
global_bn: true
