"""The forms that decoding takes on a CPU, against torch's own."""

import pytest
import torch

from framework.engines.lightning import cpu_tuning


@pytest.mark.parametrize(("width", "k"), [(4000, 8), (1055, 8), (129, 1), (50, 50)])
def test_topk_by_blocks_is_torchs(width, k):
    x = torch.randn(9, width, generator=torch.Generator().manual_seed(0))
    x[0, -1] = 9  # past the last whole block
    x[1, 40 : 40 + k] += 9  # all in one block
    torch.testing.assert_close(cpu_tuning.topk(x, k), tuple(x.topk(k)), rtol=0, atol=0)


def test_packed_layers_give_torchs_products():
    network = torch.nn.Sequential(torch.nn.Linear(256, 1100), torch.nn.Linear(1100, 3, bias=False))
    x = torch.randn(3, 7, 512)[..., ::2]
    with torch.inference_mode():
        expected = network(x)
        cpu_tuning.packed(network)
        torch.testing.assert_close(network(x), expected)
    assert [hasattr(layer.weight, "blocks") for layer in network] == [True, False]
