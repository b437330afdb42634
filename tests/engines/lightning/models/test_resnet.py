import re

import pytest
import torch
import torchvision

from framework.config.network import Architecture, ModelSettings
from framework.engines.lightning import cpu_tuning
from framework.engines.lightning.models.network import build_network
from framework.engines.lightning.models.resnet import ResNet


def count(**settings):
    with torch.device("meta"):
        return sum(p.numel() for p in ResNet(ModelSettings(**settings), 224).parameters())


def test_parameter_counts_are_the_published_ones():
    assert count(depth=50) == 23_508_032
    assert round(count(depth=50, sk_ratio=0.0625) / 1e6) == 35
    assert round(count(depth=152, width=3, sk_ratio=0.0625) / 1e6) == 795
    # torchvision's, without its classifier, and with a convolution as the first shortcut
    assert count(depth=18) == 11_176_512 + 64 * 64 + 2 * 64


def test_squeeze_and_excitation_is_sized_by_the_inner_width():
    blocks = {64: 3, 128: 4, 256: 6, 512: 3}
    gates = sum(n * (2 * (4 * f) * (f // 4) + f // 4 + 4 * f) for f, n in blocks.items())
    assert count(depth=50, se_ratio=0.25) == count(depth=50) + gates


@pytest.mark.slow
def test_resnet50_is_torchvisions_where_the_padding_agrees():
    ours = ResNet(ModelSettings(depth=50), 33).double()
    for name, parameter in ours.named_parameters():
        if name.endswith("norm3.weight"):
            torch.nn.init.constant_(parameter, 0.2)
    state = {}
    for name, tensor in ours.state_dict().items():
        name = re.sub(r"groups\.(\d)", lambda match: f"layer{int(match[1]) + 1}", name)
        name = re.sub(r"stem\.0\.(\w+)", r"\g<1>1", name).replace("norm", "bn")
        name = name.replace("shortcut.conv", "downsample.0").replace("shortcut.bn", "downsample.1")
        state[name] = tensor
    theirs = torchvision.models.resnet50().double()
    theirs.fc = torch.nn.Identity()
    theirs.load_state_dict(state)
    images = torch.rand(3, 3, 33, 33, dtype=torch.float64)  # the pooled side, 17, is odd
    with torch.no_grad():
        torch.testing.assert_close(ours(images), theirs(images))
        torch.testing.assert_close(ours.eval()(images), theirs.eval()(images))


@pytest.mark.slow
def test_the_cpus_faster_forms_keep_a_wide_resnets_gradient(monkeypatch):
    model = ModelSettings(depth=10, stem="cifar")
    images = torch.randn(32, 3, 12, 12, generator=torch.Generator().manual_seed(0))

    def gradient(dtype, enabled):
        monkeypatch.setattr(cpu_tuning, "ENABLED", enabled)
        encoder = build_network(Architecture(model, 12, 0), 0).encoder
        encoder.to(dtype=dtype, memory_format=torch.channels_last)
        for name, weight in encoder.named_parameters():
            if name.endswith("norm2.weight"):  # at 0, the branch would get no gradient
                weight.detach().fill_(0.5)
        features = encoder(images.to(dtype, memory_format=torch.channels_last))
        features.square().sum().backward()
        return torch.cat([each.grad.flatten() for each in encoder.parameters()])

    exact, tuned = gradient(torch.float64, False), gradient(torch.float32, True)
    assert not tuned.equal(gradient(torch.float32, False))
    assert (tuned - exact).norm() / exact.norm() < 1e-4
