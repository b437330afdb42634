# ResNet-18, SimCLR's encoder for CIFAR-10.
name: resnet18
depth: 18
width: 1.0
stem: auto
sk_ratio: 0.0
se_ratio: 0.0
global_bn: true
