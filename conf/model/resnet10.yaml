# ResNet-10: one basic block in each group.
name: resnet10
depth: 10
width: 1.0
stem: auto
sk_ratio: 0.0
se_ratio: 0.0
global_bn: true
