# SimCLR v2's ResNet-50 with selective kernels, which also turn on ResNet-D.
name: resnet50_sk
depth: 50
width: 1.0
stem: auto
sk_ratio: 0.0625
se_ratio: 0.0
global_bn: true
