"""A run of the airbench recipe against the published algorithm, written out in plain torch."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import framework
from framework.config.network import Architecture, HeadSettings
from framework.engines.lightning import cpu_tuning
from framework.engines.lightning.cpu_tuning import winograd
from framework.engines.lightning.models.network import build_network
from tests.launching import assert_same_bits, series, weights

BATCH, STEPS = 16, 8
RECIPE = (
    *("experiment=classify_cifar10_fast", "dataset=digits", "image_size=32", "model.width=0.125"),
    *("hardware=cpu", "precision=float64", f"batch_size={BATCH}", "log_every=1"),
    *("dataset.train_split='train[:48]'", "dataset.eval_split=none"),
)


def published_logits(w, x, training):
    def norm(x, name):
        mean, variance = w[f"{name}.running_mean"], w[f"{name}.running_var"]
        return functional.batch_norm(x, mean, variance, None, None, training, 0.4, 1e-12) + w[
            f"{name}.bias"
        ].view(-1, 1, 1)

    x = functional.gelu(functional.conv2d(x, w["encoder.stem.whitening"], w["encoder.stem.bias"]))
    for group in (f"encoder.groups.{index}" for index in range(3)):
        x = functional.max_pool2d(functional.conv2d(x, w[f"{group}.conv1.weight"], padding=1), 2)
        x = functional.gelu(norm(x, f"{group}.norm1"))
        x = functional.conv2d(x, w[f"{group}.conv2.weight"], padding=1)
        x = functional.gelu(norm(x, f"{group}.norm2"))
    x = functional.max_pool2d(x, 3).flatten(1)
    return x @ w["classifier.weight"].T / x.shape[1]


def newton_schulz(u):
    """On the singular values, which is what the iteration amounts to."""
    left, values, right = torch.linalg.svd(u.flatten(1), full_matrices=False)
    values = values / (u.norm() + 1e-7 * BATCH)  # ours adds 1e-7 to the norm of a mean
    for _ in range(3):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    return (left * values @ right).view_as(u)


def published_training(w, batches):
    """The loss is a sum, the logits are divided by the width, and each group has its own rate."""
    convs = {x: torch.zeros_like(x) for name, x in w.items() if ".conv" in name}
    shifts = [x for name, x in w.items() if ".norm" in name and name.endswith("bias")]
    groups = [([w["encoder.stem.bias"]], 0.053, 3), (shifts, 0.053, STEPS)]
    groups.append(([w["classifier.weight"]], 0.67, STEPS))
    optimizers = [
        torch.optim.SGD(members, lr, 0.85, weight_decay=2e-6 * BATCH / lr, nesterov=True)
        for members, lr, _ in groups
    ]
    trained = [x.requires_grad_() for x in (*convs, *(x for g in groups for x in g[0]))]
    for step, batch in enumerate(batches):
        logits = published_logits(
            w, torch.tensor(batch["image"]).permute(0, 3, 1, 2).double(), True
        )
        labels = torch.tensor(batch["label"])
        loss = functional.cross_entropy(logits, labels, label_smoothing=0.2, reduction="sum")
        for x, gradient in zip(trained, torch.autograd.grad(loss, trained), strict=True):
            x.grad = gradient
        for optimizer, (_, lr, steps) in zip(optimizers, groups, strict=True):
            if step < steps:
                optimizer.param_groups[0]["lr"] = lr * (1 - step / steps)
                optimizer.step()
        with torch.no_grad():
            for x, buffer in convs.items():
                buffer.copy_(0.6 * buffer + x.grad)
                x.mul_(len(x) ** 0.5 / x.norm())
                x.sub_(0.24 * (1 - step / STEPS) * newton_schulz(x.grad + 0.6 * buffer))
        yield loss.item() / BATCH


@pytest.mark.slow
def test_a_run_takes_the_published_steps(tmp_path):
    first, last = (
        framework.compose("classify", [*RECIPE, f"steps={steps}", f"run_dir={tmp_path}/{steps}"])
        for steps in (0, STEPS)
    )
    start, end = framework.run(first).folder, framework.run(last).folder
    w = {name: torch.tensor(array) for name, array in weights(start).items()}
    w["classifier.weight"] *= 32

    losses = list(published_training(w, framework.batches(last)))

    np.testing.assert_allclose(list(series(end).values()), losses, rtol=1e-9)
    for name, array in weights(end).items():
        scale = 32 if name == "classifier.weight" else 1
        np.testing.assert_allclose(array * scale, w[name].detach(), atol=1e-8, err_msg=name)


@pytest.mark.slow
def test_a_run_resumes_exactly_once_the_whitening_has_stopped_training(tmp_path):
    def train(name, *overrides):
        shared = [*RECIPE, "precision=float32", f"steps={STEPS}", f"run_dir={tmp_path / name}"]
        return framework.run(framework.compose("classify", [*shared, *overrides])).folder

    train("paused", "stop_after=5")
    assert_same_bits(train("paused"), train("unbroken"))


def test_the_network_starts_as_published():
    model = framework.compose("classify", ["experiment=classify_cifar10_fast"]).model
    network = build_network(Architecture(model, 32, 10, HeadSettings(mode="none")), seed=0)
    convs = 9 * (24 * 64 + 64 * 64 + 64 * 256 + 3 * 256 * 256)
    assert sum(x.numel() for x in network.parameters()) == 24 + convs + 2 * 576 + 2560
    assert network.classifier.weight.std().item() * 256 == pytest.approx(1, abs=0.03)
    x, conv = torch.randn(2, 24, 5, 5), network.encoder.groups[0].conv1
    torch.testing.assert_close(conv(x)[:, :24], x)
    assert conv.weight[24:].std().item() == pytest.approx((3 * 24 * 9) ** -0.5, rel=0.03)


@pytest.mark.parametrize("size", [(1, 1), (3, 3), (7, 8), (15, 13)])
def test_winograds_convolution_and_its_gradients_are_torchs(size):
    torch.manual_seed(0)
    x = torch.randn(70, 3, *size, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(5, 3, 3, 3, dtype=torch.float64, requires_grad=True)
    ours, theirs = winograd.convolve(x, weight), functional.conv2d(x, weight, padding=1)
    dy = torch.randn_like(theirs)
    results = [(y, *torch.autograd.grad(y, (x, weight), dy)) for y in (ours, theirs)]
    torch.testing.assert_close(*results, rtol=0, atol=1e-10)


def test_so_is_its_second_derivative():
    torch.manual_seed(0)
    x = torch.randn(2, 3, 5, 6, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(4, 3, 3, 3, dtype=torch.float64, requires_grad=True)

    def penalty_gradients(y):
        slopes = torch.autograd.grad(y.square().sum(), (x, weight), create_graph=True)
        return torch.autograd.grad(sum(each.square().sum() for each in slopes), (x, weight))

    ours, theirs = winograd.convolve(x, weight), functional.conv2d(x, weight, padding=1)
    torch.testing.assert_close(penalty_gradients(ours), penalty_gradients(theirs))


@pytest.mark.slow
def test_in_float32_the_networks_gradient_holds_with_and_without_winograd(monkeypatch):
    model = framework.compose("classify", ["model=airbench"]).model
    torch.manual_seed(0)
    images = torch.randn(64, 3, 12, 12)

    def gradient(precision, enabled):
        monkeypatch.setattr(cpu_tuning, "ENABLED", enabled)
        network = build_network(Architecture(model, 12, 10, HeadSettings("none")), 0, precision)
        logits = network.logits(images.to(getattr(torch, precision)))
        functional.cross_entropy(logits, torch.arange(64) % 10).backward()
        return torch.cat([each.grad.flatten() for each in network.parameters()])

    exact = gradient("float64", False)
    tuned, plain = gradient("float32", True), gradient("float32", False)
    assert not tuned.equal(plain)
    for found in (tuned, plain):
        assert (found - exact).norm() / exact.norm() < 1e-4
