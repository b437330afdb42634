# ResNet-50, SimCLR's encoder for ImageNet.
name: resnet50
depth: 50
width: 1.0
stem: auto
sk_ratio: 0.0
se_ratio: 0.0
global_bn: true
