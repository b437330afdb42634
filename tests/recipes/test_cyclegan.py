"""Whole CycleGAN runs. The shared tests of parity and resuming have the default norm."""

import sys

import numpy as np
import pytest
import torch
from PIL import Image

import framework
from framework.commands.predict import predict
from framework.runs.checkpoints import load_checkpoint
from framework.runs.gallery import Gallery
from framework.runs.weights import read_weights
from framework.training.job import prepare
from tests.engines import gan_formulas as formulas
from tests.launching import finish, result, run, series, start, torch_ranks, weights
from tests.recipes import many_runs
from tests.recipes.cases.cyclegan import TINY
from tests.unpaired import write_folders

pytestmark = pytest.mark.slow


def trained(folder, *overrides):
    return framework.run(framework.compose("cyclegan", [*overrides, f"run_dir={folder}"])).folder


@pytest.mark.exhaustive
def test_the_default_learns_the_true_translation_and_shows_it(tmp_path):
    folder = trained(tmp_path, "hardware=cpu", "steps=160", "eval_every=80")
    metrics = result(folder)["metrics"]
    for direction in ("a2b", "b2a"):
        error, before = (metrics[f"eval/error_{direction}{end}"] for end in ("", "_untranslated"))
        assert error < before / 3
    # No picture that ignores the input gets there.
    truth = prepare(framework.compose("cyclegan")).workload.domains.eval["b"].images / 255
    assert np.abs(truth - np.median(truth, 0)).mean() > before / 3

    sheets = [each.read().image for each in Gallery(folder).entries() if each.name == "a2b"]
    assert len(sheets) == 2
    same = (sheets[0] == sheets[1]).all((0, 2))
    assert same[:100].all()  # the inputs, at the left
    assert not same.all()
    assert "From A to B" in (folder / "report.html").read_text()


def test_steps_follow_the_method(tmp_path):
    """Against torch's Adam, a pool that takes one image at a time, and the losses written out."""
    chosen = (*TINY, "precision=float64", "task.identity_weight=3", "task.penalty=wgan-gp")
    chosen += ("task.cycle_weight=7", "task.penalty_weight=2", "dataset.eval_split=none")
    first, last = (trained(tmp_path / str(n), *chosen, f"steps={n}") for n in (0, 4))
    net = framework.load(first).train()
    generators, judges = [net.a2b, net.b2a], [net.discriminator_a, net.discriminator_b]
    adams = [
        torch.optim.Adam([p for each in parts for p in each.parameters()], betas=(0.5, 0.999))
        for parts in (generators, judges)
    ]

    def descend(adam, loss, step):
        adam.param_groups[0]["lr"] = 1e-3 * (1, 1, 1, 0.5)[step]
        adam.zero_grad()
        loss.backward()
        adam.step()
        return pytest.approx(loss.item(), abs=1e-7)

    pools = {"a": {}, "b": {}}
    batches = framework.batches(framework.compose("cyclegan", [*chosen, "steps=4"]))
    for step, batch in enumerate(batches):
        a, b = (torch.tensor(batch[key]).double().permute(0, 3, 1, 2) for key in "ab")
        fake_a, fake_b = net.b2a(b), net.a2b(a)
        loss = ((judges[0](fake_a) - 1) ** 2).mean() + ((judges[1](fake_b) - 1) ** 2).mean()
        loss += 7 * ((net.b2a(fake_b) - a).abs().mean() + (net.a2b(fake_a) - b).abs().mean())
        loss += 3 * ((net.b2a(a) - a).abs().mean() + (net.a2b(b) - b).abs().mean())
        assert series(last)[step + 1] == descend(adams[0], loss, step)

        loss = 0
        for key, judge, real, fakes in zip("ab", judges, (a, b), (fake_a, fake_b), strict=True):
            shown = list(fakes.detach())
            for row, (slot, source, _) in enumerate(batch[f"pool_{key}"].tolist()):
                if len(pools[key]) < 9:
                    pools[key][slot] = shown[row]
                elif source != len(shown) + row:
                    pools[key][slot], shown[row] = shown[row], pools[key][slot]
            share = torch.tensor(batch[f"share_{key}"]).double().view(-1, 1, 1, 1)
            between = torch.lerp(real, torch.stack(shown), share).requires_grad_()
            (slope,) = torch.autograd.grad(judge(between).sum(), between, create_graph=True)
            loss += ((judge(real) - 1) ** 2).mean() + (judge(torch.stack(shown)) ** 2).mean()
            loss += 2 * ((slope.square().sum((1, 2, 3)).sqrt() - 1) ** 2).mean()
        assert series(last, "train/discriminator_loss")[step + 1] == descend(adams[1], loss, step)

    for name, array in weights(last).items():
        np.testing.assert_allclose(array, net.state_dict()[name], atol=1e-7, err_msg=name)
    saved = load_checkpoint(last).training_state["runner/task/pool_b"]
    np.testing.assert_allclose(saved, [pools["b"][slot] for slot in range(9)], atol=1e-7)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_without_a_pool(tmp_path, precision):
    chosen = ("task.pool_size=0", "task.penalty=dragan", "model.norm=layer", "steps=2")
    half, full = (
        trained(tmp_path / each, *TINY, *chosen, f"precision={each}")
        for each in (precision, "float32")
    )
    for key in ("train/loss", "train/discriminator_loss"):  # float16 may skip its first update
        ours, exact = series(half, key)[1], series(full, key)[1]
        assert ours == pytest.approx(exact, rel=0.03) and ours != exact
    assert "train/identity_a" not in result(half)["metrics"]


def test_debug_shrinks_an_experiment_to_a_smoke_run(tmp_path, monkeypatch):
    monkeypatch.chdir(write_folders(tmp_path, {"trainA": 40, "trainB": 2, "testA": 1, "testB": 2}))
    chosen = ["experiment=cyclegan_horse2zebra_cpu", "dataset.path=.", "debug=true", "hardware=cpu"]
    done = framework.run(framework.compose("cyclegan", chosen))
    assert (done.status, done.step, done.metrics["eval/count"]) == ("finished", 2, 3)


@pytest.mark.exhaustive
def test_a_penalty_through_batch_norm_on_two_devices_and_translations_across_engines(tmp_path):
    data = write_folders(tmp_path / "data", {"trainA": 4, "testA": 7}, channels=1, width=15)
    write_folders(data, {"trainB": 13, "testB": 2})
    chosen = ("dataset=unpaired", f"dataset.path={data}", "model=cyclegan_tiny", *TINY[:-2])
    chosen += ("image_width=12", "model.norm=batch", "precision=float64", "hardware.threads=1")
    chosen += ("task.adversarial=hinge_v2", "task.penalty=wgan-gp", "eval_every=2")
    chosen += (f"init_from={trained(tmp_path / 'start', *chosen, 'steps=0')}", "steps=4")
    reference = trained(tmp_path / "reference", *chosen)

    for engine, environments in (("lightning", torch_ranks(2)), ("tensorflow", [{}])):
        own = (f"engine={engine}", "hardware.devices=2", f"run_dir={engine}")
        command = many_runs.command([["cyclegan", *chosen, *own]])
        for process in [start(cwd=tmp_path, command=command, env=env) for env in environments]:
            finish(process)
        expected = result(reference)["metrics"]
        assert result(tmp_path / engine)["metrics"] == pytest.approx(expected, abs=1e-6)
        assert (expected["eval/count_a"], expected["eval/count_b"]) == (7, 2)
        for name, array in weights(tmp_path / engine).items():
            np.testing.assert_allclose(array, weights(reference)[name], atol=1e-6, err_msg=name)

    # Each engine translates with the weights that the other trained.
    images = write_folders(tmp_path, {"in": 1}, height=9, width=14, channels=1) / "in"
    command = (sys.executable, "-m", "recipes.predict", f"input={images}")
    run("run=lightning", "engine=tensorflow", "output=one", command=command, cwd=tmp_path)
    other = [f"run={tmp_path / 'tensorflow'}", f"input={images}", f"output={tmp_path / 'other'}"]
    predict(framework.compose("predict", other))
    saved, grey = read_weights(reference), np.asarray(Image.open(images / "0.png")) / 127.5 - 1
    padded = np.vstack([grey, grey[-1:]])[None, ..., None]
    expected = formulas.generate(saved.arrays, "a2b", saved.architecture.model, padded)[0, :9]
    for name in ("one", "other"):
        found = np.asarray(Image.open(tmp_path / name / "0.png"))
        np.testing.assert_allclose(found, (expected + 1) * 127.5, atol=0.501)
