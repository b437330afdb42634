# ResNet-10 at a quarter of the width, small enough to train on a CPU.
name: resnet10_quarter
depth: 10
width: 0.25
stem: auto
sk_ratio: 0.0
se_ratio: 0.0
global_bn: true
