import pytest
import torch
from torch.nn import functional

from framework.engines.lightning.models.norm import BatchNorm

pytestmark = pytest.mark.slow


def _error(ours, exact):
    return float((ours.double() - exact).norm() / exact.norm())


@pytest.mark.parametrize("shift", [True, False])
@pytest.mark.parametrize("order", [1, 2])
def test_channels_last_maps_get_float64s_values_and_gradients(shift, order):
    """torch's own kernel for this layout misses the first order's limit."""
    torch.manual_seed(0)
    images, target = torch.randn(2, 128, 8, 48, 40) + 2
    norm = BatchNorm(8, shift=shift, scale=0.7)
    weights = [x.detach().double().requires_grad_() for x in norm.parameters()]
    running = [x.double() for x in norm.buffers()]

    def results(forward, x, weights):
        y = forward(x.requires_grad_())
        loss = (y - target).square().sum()
        if order == 2:
            loss = torch.autograd.grad(loss, x, create_graph=True)[0].pow(4).sum()
        return [y.detach(), *torch.autograd.grad(loss, [x, *weights][: 4 - order])]

    x = images.contiguous(memory_format=torch.channels_last)
    ours = results(norm, x, list(norm.parameters()))
    exact = results(
        lambda x: functional.batch_norm(x, *running, *weights, training=True),
        images.double(),
        weights,
    )
    assert ours[0].is_contiguous(memory_format=torch.channels_last)
    errors = list(map(_error, [*ours, *norm.buffers()], [*exact, *running]))
    assert max(errors) < (2e-6 if order == 1 else 1e-3), errors
