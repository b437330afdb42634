import math

import numpy as np
import pytest
import torch

from framework.engines.lightning import losses
from framework.engines.lightning.losses import nt_xent
from tests.engines import formulas
from tests.engines.pretraining_formulas import LOSSES, reference


@pytest.mark.parametrize("normalize", [True, False])
def test_the_loss_and_metrics_follow_the_formula(normalize):
    a, noise = np.random.default_rng(0).normal(size=(2, 9, 5))
    expected = formulas.nt_xent(a, a + noise, 0.3, normalize).mean(1)
    actual = nt_xent(torch.tensor(a), torch.tensor(a + noise), 0.3, normalize)
    assert 0 < expected[1] < 1
    np.testing.assert_allclose(actual, expected, rtol=1e-12)


def test_equal_embeddings_give_the_closed_form():
    loss, _, entropy = nt_xent(torch.ones(8, 4), torch.ones(8, 4), 0.1)
    assert loss.item() == pytest.approx(2 * math.log(15))
    assert entropy.item() == pytest.approx(math.log(8))


def test_autocast_does_not_reach_the_loss():
    a, b = torch.tensor(np.random.default_rng(0).normal(size=(2, 8, 4))).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        mixed = nt_xent(a, b, 0.1)
    torch.testing.assert_close(mixed, nt_xent(a.float(), b.float(), 0.1), rtol=0, atol=0)


@pytest.mark.parametrize("name", LOSSES)
def test_each_methods_loss_equals_its_reference_in_value_and_gradient(name):
    loss = LOSSES[name]
    first, *others = (torch.tensor(x, requires_grad=True) for x in loss.inputs())
    value = loss.ours(losses, torch.tensor, first, *others)
    value.backward()
    wanted, gradient = reference(loss)
    assert abs(value.item() - wanted) < 1e-6
    np.testing.assert_allclose(first.grad, gradient, rtol=0, atol=1e-6)
    assert np.abs(gradient).max() > 1e-3
    assert not others or name.startswith("mae") or others[0].grad is None  # a teacher's output


@pytest.mark.parametrize("name", LOSSES)
def test_each_methods_loss_is_computed_in_float32_under_autocast(name):
    loss = LOSSES[name]
    inputs = [torch.tensor(x).bfloat16() for x in loss.inputs()]
    with torch.autocast("cpu", torch.bfloat16):
        mixed = loss.ours(losses, torch.tensor, *inputs)
    plain = loss.ours(losses, torch.tensor, *(x.float() for x in inputs))
    torch.testing.assert_close(mixed, plain, rtol=0, atol=0)
