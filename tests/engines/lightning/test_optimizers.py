import numpy as np
import pytest
import torch

from framework.engines.lightning.optimizers import build_optimizer, export_state, import_state
from framework.errors import UserError
from tests.engines import formulas

WEIGHTS, GRADIENTS = formulas.optimizer_problem()
STEPS = range(len(formulas.RATES))


def build(name, weights=WEIGHTS):
    parameters = {key: torch.nn.Parameter(torch.tensor(w)) for key, w in weights.items()}
    return build_optimizer(formulas.OPTIMIZERS[name], parameters, formulas.DECAYED), parameters


def train(optimizer, parameters, steps):
    for step in steps:
        for group in optimizer.param_groups:
            group["lr"] = formulas.RATES[step]
        for key, parameter in parameters.items():
            parameter.grad = torch.tensor(GRADIENTS[step][key])
        optimizer.step()
    return {key: parameter.detach().numpy() for key, parameter in parameters.items()}


@pytest.mark.parametrize("name", formulas.OPTIMIZERS)
def test_updates_follow_the_formula(name):
    actual = train(*build(name), STEPS)
    for key, expected in formulas.optimized(formulas.OPTIMIZERS[name]).items():
        np.testing.assert_allclose(actual[key], expected, rtol=1e-12)


@pytest.mark.parametrize("stop", [0, 2])
@pytest.mark.parametrize("name", formulas.OPTIMIZERS)
def test_exported_state_resumes_exactly(name, stop):
    first = build(name)
    second = build(name, train(*first, STEPS[:stop]))
    import_state(*second, export_state(*first))
    np.testing.assert_equal(train(*second, STEPS[stop:]), train(*build(name), STEPS))


def test_another_optimisers_state_is_refused():
    with pytest.raises(UserError, match=r"Missing .*kernel/momentum_buffer"):
        import_state(*build("lars"), export_state(*build("adamw")))


def test_lars_runs_a_closure_and_skips_what_has_no_gradient():
    optimizer, parameters = build("lars")

    def closure():
        loss = parameters["bias"].sum()
        loss.backward()
        return loss

    assert optimizer.step(closure).item() == pytest.approx(WEIGHTS["bias"].sum())
    np.testing.assert_allclose(parameters["bias"].detach(), WEIGHTS["bias"] - 0.1)
    np.testing.assert_array_equal(parameters["kernel"].detach(), WEIGHTS["kernel"])
