"""`python -m benchmarks gpu`: what only a machine with a GPU can tell."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

import framework
from benchmarks.limits import Cells
from benchmarks.loaders.dali_peer import pipeline
from benchmarks.loaders.ours import feed_of, host
from benchmarks.loaders.torch_peers import kornia
from benchmarks.race import ROOT
from benchmarks.races import SIMCLR_32, SIMCLR_224, Setting, has_dali
from benchmarks.steps.recipe import watching
from benchmarks.table import judged
from framework.data.feed import Shard
from framework.engines.lightning.input.resident import ResidentSet
from framework.errors import RunError, UserError
from framework.machine.cluster import cores_per_process

CONFORMANCE = [f"tests/engines/lightning/input/test_{x}.py" for x in ("resident", "transfer")]
SIMCLR = ("model=resnet50", "image_size=224", "batch_size=128", "steps=150")
CIFAR = ("experiment=classify_cifar10_fast",)
BRIEFLY = ("steps=20", "eval_every=0", "dataset.eval_split=none")
METHODS = {  # on embedded data: a recipe, and its settings
    **{x: ("pretrain", f"task={x}") for x in ("byol", "moco", "barlow_twins", "vicreg")},
    **{x: ("pretrain", f"task={x}") for x in ("supcon", "dino", "mae")},
    "simclr with `accumulate=4`": ("simclr", "accumulate=4"),
    "classify with `accumulate=4`": ("classify", "accumulate=4"),
    "cut": ("cyclegan", "task=cut"),
    **{x: (x,) for x in ("cyclegan", "pix2pix", "seq2seq")},
}

_ROUNDS = 5


def device() -> torch.device:
    if not torch.cuda.is_available():
        raise UserError("python -m benchmarks gpu needs a GPU that torch can use, and finds none.")
    print(f"GPU: {torch.cuda.get_device_name()}. Training has all of the machine's cores.")
    return torch.device("cuda", 0)


def measure(setting: Setting, device: torch.device, seconds: float) -> Iterator[Cells]:
    hardware = ("hardware=gpu" if device.type == "cuda" else "hardware=cpu", "hardware.devices=1")
    yield _conformance(device)
    yield _resident(setting, device, seconds)
    yield from _waiting(setting, hardware)
    yield _cifar(setting, hardware)
    yield _beside_dali(setting, device, seconds)
    yield from _methods(setting, hardware)


def _conformance(device: torch.device) -> Cells:
    command = [sys.executable, "-m", "pytest", "-q", "-k", "conform or arrive", *CONFORMANCE]
    environment = os.environ | {"TANDEM_TEST_DEVICE": str(device)}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    if done.returncode:
        print(done.stdout[-6000:], done.stderr[-2000:], file=sys.stderr)
    summary = done.stdout.strip().rpartition("\n")[2]
    return f"The conformance suite on {device}", summary, judged("passes", not done.returncode)


def _resident(setting: Setting, device: torch.device, seconds: float) -> Cells:
    feed = feed_of(SIMCLR_32, setting.small)
    ours = ResidentSet(feed, device).batches(range(feed.stop)[: 10**6], Shard())
    theirs = kornia(SIMCLR_32, setting.small, 1, str(device))

    mine, peer = _rates(ours, theirs, feed.batch_size, device, seconds)
    ours.close()
    measured = f"{mine:,.0f} images/s, {mine / peer:.2f} times kornia's {peer:,.0f}"
    return "The resident loader, SimCLR at 32 px", measured, ""


def _beside_dali(setting: Setting, device: torch.device, seconds: float) -> Cells:
    title, cores = "The host loader, SimCLR at 224 px from JPEG", cores_per_process(1)
    if not has_dali():
        return title, "not run: pip install nvidia-dali-cuda120", ""
    ours = (torch.from_numpy(x).to(device) for x in host(SIMCLR_224, setting.photos, cores))
    theirs = pipeline(SIMCLR_224, setting.photos, cores, "gpu" if device.type == "cuda" else "cpu")
    mine, peer = _rates(ours, theirs, SIMCLR_224.batch_size, device, seconds)
    return title, f"{mine:,.0f} images/s, {mine / peer:.2f} times DALI's {peer:,.0f}", ""


def _rates(
    ours: Iterator[Any], theirs: Iterator[Any], size: int, device: torch.device, seconds: float
) -> tuple[float, ...]:
    def rate(batches: Iterator[Any]) -> float:
        began, count = time.perf_counter(), 0
        while time.perf_counter() - began < seconds:
            next(batches)
            count += size
        if device.type == "cuda":
            torch.cuda.synchronize()
        return count / (time.perf_counter() - began)

    _, *rounds = [(rate(ours), rate(theirs)) for _ in range(1 + _ROUNDS)]  # one to warm up
    return tuple(map(statistics.median, zip(*rounds, strict=True)))


def _methods(setting: Setting, hardware: tuple[str, ...]) -> Iterator[Cells]:
    for title, (recipe, *own) in METHODS.items():
        settings = framework.compose(
            recipe, [*own, *BRIEFLY, *hardware, "hardware.steps_per_call=2"]
        )
        yield f"A step of {title}", f"{1000 * _train(settings, setting.scratch).step:.1f} ms", ""


def _waiting(setting: Setting, hardware: tuple[str, ...]) -> Iterator[Cells]:
    ways = {
        "from JPEG": (setting.photos, "host"),
        "packed": (setting.packed, "host"),
        "packed, `loader.finish=device`": (setting.packed, "device"),
    }
    for title, (images, finish) in ways.items():
        own = ["dataset=folder", f"loader.finish={finish}", "loader.cache=false"]
        settings = framework.compose("simclr", [*own, *SIMCLR, *hardware])
        settings.dataset = images.dataset
        run = _train(settings, setting.scratch)
        measured = f"{settings.batch_size / run.step:,.0f} images/s, waiting {run.waiting:.0%}"
        yield f"SimCLR, ResNet-50, {title}", measured, ""


def _cifar(setting: Setting, hardware: tuple[str, ...]) -> Cells:
    title = "The fast CIFAR-10 classifier, a second run in one process"
    if setting.data_dir is None:
        return title, "not run: give --data-dir", ""
    settings = framework.compose("classify", [*CIFAR, *hardware])
    settings.data_dir = str(setting.data_dir)
    _train(settings, setting.scratch)  # the record's time follows a warm-up too
    result, step, _, whole = _train(settings, setting.scratch)
    measured = (
        f"{result.metrics['eval/top1']:.2%} in {result.step * step:.2f} s of training, "
        f"{whole:.1f} s in all"
    )
    return title, measured, "the record is 94% in 2.59 s on an A100"


class _Run(NamedTuple):
    result: framework.Result
    step: float  # seconds, over the last three quarters of the run
    waiting: float  # the share of those
    whole: float


def _train(settings: framework.Settings, scratch: Path) -> _Run:
    marks, began = [], time.perf_counter()
    with watching(lambda steps, waited: marks.append((time.perf_counter(), steps, waited))):
        result = framework.run(replace(settings, run_dir=tempfile.mkdtemp(dir=scratch)))
    if result.status != "finished":
        raise RunError(f"{settings.recipe} did not finish: {result.error}")
    times, steps, waits = zip(*marks[len(marks) // 4 :], strict=True)
    span = times[-1] - times[0]
    return _Run(result, span / sum(steps[1:]), sum(waits[1:]) / span, time.perf_counter() - began)
