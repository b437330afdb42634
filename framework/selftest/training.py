"""A few steps of each recipe, held against a CPU's float64 and against a paused run."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from framework.config.schema import Settings
from framework.runs.checkpoints import load_checkpoint, save_checkpoint
from framework.runs.metrics import read_rows
from framework.runs.weights import WEIGHTS_FILE, read_weights, save_weights
from framework.selftest.bench import Bench, Target
from framework.selftest.table import Row, bounded

_STEPS, _PAUSE, _BATCH = 4, 2, 64
_SHARED = (
    *(f"steps={_STEPS}", "dataset.eval_split=none", "optimizer.schedule=constant"),
    *("optimizer.warmup_steps=0", "optimizer.lr_scaling=none", "optimizer.weight_decay=0"),
)
# With so large an epsilon Adam's update follows the gradient's size, and not only its sign.
_ADAM = ("optimizer.eps=10", "optimizer.beta1=0.9")
# float16 starts with a loss scale that is too high on purpose, and skips steps until it fits.
_SETTLED_LOSS_SCALE = 2.0**8

# Each learning rate moves the weights by far more than float32's rounding, but by so little that
# one step's errors hardly grow in the next.
CASES = {
    "simclr": ("simclr", "optimizer=lars", "optimizer.lr=1e-3", "optimizer.trust_coefficient=0.1"),
    "accumulate": ("simclr", "accumulate=2", "optimizer=sgd", "optimizer.lr=3e-5"),
    "classify": ("classify", "optimizer=sgd", "optimizer.lr=3e-3"),
    "cyclegan": ("cyclegan", *_ADAM, "optimizer.lr=2e-3"),
    "seq2seq": (
        *("seq2seq", *_ADAM, "optimizer.lr=0.1"),
        *("task.buckets=1", "dataset.examples=512", "batch_size=1024"),  # of tokens, in one shape
    ),
}


class Limits(NamedTuple):
    """The largest relative errors. recipes.selftest prints them."""

    loss: float
    update: float
    update_norm: float  # rounding turns an update, but hardly changes its norm


LIMITS = {
    "float64": Limits(1e-9, 1e-6, 1e-6),
    "float32": Limits(1e-5, 3e-2, 3e-3),
    "float16": Limits(3e-3, 0.2, 2e-2),
    "bfloat16": Limits(1e-2, 0.4, 5e-2),
}
# Sound rounding alone has moved CycleGAN's losses by 5e-6, and the other recipes' by 1e-7.
_CYCLEGAN_FLOAT32_LOSS = 1e-4


class Trace(NamedTuple):
    """What a run's steps did."""

    losses: np.ndarray
    update: np.ndarray  # the change in all trained weights, as one vector


class Trained(NamedTuple):
    batch_size: int
    unbroken: Trace
    resumed: Trace


def train(name: str, target: Target) -> Trained:
    """Run the case on the hardware under test: once unbroken, and once with a pause."""
    bench, folder = target.bench, target.scratch / name
    batch_size = bench.batch_size(_BATCH)
    settings = _compose(name, target, batch_size)
    bench.run(replace(settings, steps=0), folder / "start")
    bench.once(lambda: _jitter(folder / "start", settings.seed))
    unbroken = _take_steps(bench, settings, folder / "unbroken")
    return Trained(batch_size, unbroken, _take_steps(bench, settings, folder / "resumed", _PAUSE))


def train_reference(name: str, batch_size: int, target: Target) -> Trace:
    """Take the same steps from the same weights, on the target that is the reference."""
    settings = _compose(name, target, batch_size)
    return _take_steps(target.bench, settings, target.scratch / name / "reference")


def compare(name: str, trained: Trained, reference: Trace, placed: Settings) -> list[Row]:
    limits, (_, unbroken, resumed) = LIMITS[placed.precision], trained
    if (name, placed.precision) == ("cyclegan", "float32"):
        limits = limits._replace(loss=_CYCLEGAN_FLOAT32_LOSS)
    loss_error = np.abs(unbroken.losses / reference.losses - 1).max()
    norm_error = abs(np.linalg.norm(unbroken.update) / np.linalg.norm(reference.update) - 1)
    # An accelerator may add in any order, so only a CPU repeats itself to the bit.
    resume_limit = 0 if placed.hardware.name == "cpu" else limits.update
    return [
        bounded(f"{name}: losses against float64", loss_error, limits.loss),
        bounded(f"{name}: update against float64", _distance(unbroken, reference), limits.update),
        bounded(f"{name}: update's norm against float64", float(norm_error), limits.update_norm),
        bounded(f"{name}: pause and resume", _distance(resumed, unbroken), resume_limit),
    ]


def _distance(trace: Trace, reference: Trace) -> float:
    return float(np.linalg.norm(trace.update - reference.update) / np.linalg.norm(reference.update))


def _compose(name: str, target: Target, batch_size: int) -> Settings:
    recipe, *overrides = CASES[name]
    return target.compose(recipe, f"batch_size={batch_size}", *_SHARED, *overrides)


def _jitter(folder: Path, seed: int) -> None:
    """Move the weights that start as constants: a branch that is scaled by 0 gets no gradient."""
    weights, rng = read_weights(folder), np.random.default_rng(seed)
    for name, array in sorted(weights.arrays.items()):
        if "running_" not in name and np.ptp(array) == 0:
            weights.arrays[name] = array + rng.normal(0, 0.1, array.shape).astype(array.dtype)
    save_weights(folder / WEIGHTS_FILE, weights)


def _take_steps(bench: Bench, settings: Settings, folder: Path, pause: int | None = None) -> Trace:
    start = folder.with_name("start")
    settings = replace(settings, init_from=str(start))
    if bench.settings.precision == "float16":
        bench.run(settings, folder, stop_after=0)
        bench.once(lambda: _settle_loss_scale(folder))
    if pause:
        bench.run(settings, folder, stop_after=pause)
    bench.run(settings, folder)
    return bench.once(lambda: _read_trace(start, folder))


def _settle_loss_scale(folder: Path) -> None:
    checkpoint = load_checkpoint(folder)
    assert checkpoint, "a paused run has one"
    state, key = checkpoint.training_state, "runner/loss_scale/scale"
    state[key] = np.full_like(state[key], _SETTLED_LOSS_SCALE)
    save_checkpoint(folder, checkpoint, keep=1)


def _read_trace(start: Path, folder: Path) -> Trace:
    before, after = read_weights(start).arrays, read_weights(folder).arrays
    trained = sorted(name for name in before if "running_" not in name)
    update = [(after[name].astype(np.float64) - before[name]).ravel() for name in trained]
    losses = {row["step"]: row["train/loss"] for row in read_rows(folder) if "train/loss" in row}
    return Trace(np.array([losses[step + 1] for step in range(_STEPS)]), np.concatenate(update))
