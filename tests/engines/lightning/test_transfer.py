import contextlib
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch

import framework
from framework.config.schema import LoaderSettings
from framework.data.feed import Shard
from framework.data.handoff import HandOff
from framework.engines.lightning.datamodule import Loader
from framework.engines.lightning.transfer import on_device
from framework.runs.identity import identify
from framework.runs.job import prepare
from tests.augment.reference import CASES, assert_conforms
from tests.commands import TINY, series
from tests.engines.lightning.devices import DEVICE, as_arrays

pytestmark = pytest.mark.slow

HOST = LoaderSettings("host", threads=2)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_views_that_the_device_finishes_conform(case):
    feed = replace(case.feed(), stop=5)
    sent = [batch["image"] for batch in HandOff(feed).batches(Shard(), 1, 0)]
    assert sent[0].dtype == np.uint8
    assert_conforms(as_arrays(Loader(HandOff(feed), HOST, DEVICE)), feed, sent=sent)


def test_finished_views_arrive_unchanged():
    feed = replace(CASES[0].feed(), stop=9)
    assert_conforms(as_arrays(Loader(feed, HOST, DEVICE)), feed)


def test_a_gpu_gets_the_next_batch_pinned_and_on_another_stream_during_the_step(monkeypatch):
    """With stand-ins for CUDA's calls, which record their order."""
    calls, current, second_sent = [], threading.local(), threading.Event()

    class Stream:
        def __init__(self, name):
            self.name = name

        def record_event(self):
            if calls.count("pin") == 2:
                second_sent.set()
            return f"copy {calls.count('pin')}"

        def wait_event(self, event):
            calls.append(f"{self.name} waits for {event}")

    @contextlib.contextmanager
    def using(stream):
        current.stream = stream.name
        yield

    def to(tensor, device, non_blocking):
        calls.append(f"copy on {current.stream}, {non_blocking=}")
        return tensor

    monkeypatch.setattr(torch.cuda, "Stream", lambda device: Stream("side"))
    monkeypatch.setattr(torch.cuda, "stream", using)
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: Stream("main"))
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda x: calls.append("pin") or x)
    monkeypatch.setattr(torch.Tensor, "to", to)
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda x, own: calls.append(own.name))

    batches = on_device(({"id": np.array([step])} for step in range(3)), torch.device("cuda", 0))
    assert next(batches)["id"].item() == 0
    assert second_sent.wait(60), "the second batch is sent before anybody asks for it"
    assert calls[:2] == ["pin", "copy on side, non_blocking=True"]
    assert [batch["id"].item() for batch in batches] == [1, 2]
    assert [call for call in calls if "main" in call] == [
        each for copy in (1, 2, 3) for each in (f"main waits for copy {copy}", "main")
    ]


def test_finishing_on_the_device_is_another_run_with_nearly_the_same_loss(tmp_path):
    losses, identities = [], []
    for place in ("host", "device"):
        own = [f"loader.finish={place}", f"run_dir={tmp_path / place}", "dataset.eval_split=none"]
        settings = framework.compose("simclr", [*TINY, "steps=1", *own])
        identities.append(identify(prepare(settings)))
        losses.append(series(framework.run(settings).folder)[1])
    assert identities[1] == identities[0] | {"loader.finish": "device"} != identities[0]
    assert losses[1] == pytest.approx(losses[0], rel=1e-2) and losses[1] != losses[0]


@pytest.mark.parametrize(
    ("recipe", "override", "message"),
    [
        ("seq2seq", "seed=0", "loader.finish=device is for images"),
        ("simclr", "loader=resident", "loader=resident renders all on the device"),
        (
            "simclr",
            "augmentation=none augmentation.train=[{_target_:numpy.sqrt}]",
            "cannot run .*sqrt",
        ),
    ],
)
def test_what_a_device_cannot_finish_is_refused(recipe, override, message):
    with pytest.raises(framework.UserError, match=message):
        prepare(framework.compose(recipe, ["loader.finish=device", *override.split()]))
