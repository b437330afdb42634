"""A model of your own: any module from images [B,3,H,W] to [B,D] or [B,D,h,w]."""

from itertools import pairwise

from torch import nn


class SmallNet(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__()
        for inputs, outputs in pairwise([3, width, 2 * width, 4 * width]):
            self.append(nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False))
            self.append(nn.BatchNorm2d(outputs))  # Tandem makes it span all devices
            self.append(nn.ReLU())
