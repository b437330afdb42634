import shlex

import numpy as np
import pytest
from PIL import Image
from skimage import data

import framework
from framework.augment.lazy_image import LazyImage
from framework.commands.pack import pack
from framework.config.schema import LoaderSettings
from framework.data import image_cache
from framework.data.device_augment import training_stream
from framework.data.feed import Feed, Shard
from framework.data.sources.files import FileSource
from framework.machine import memory
from framework.training import pack_advice
from framework.training.job import prepare
from tests.data.test_loader import POLICY, assert_identical

MB = 2**20


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "my photos").mkdir()
    for n in range(12):
        Image.fromarray(data.astronaut()[9 * n : 330 + 11 * n, n:400]).save(folder / f"{n}.jpg")
    return ["dataset=folder", f"dataset.path='{folder}'", f"data_dir={tmp_path}", "batch_size=4"]


def test_each_file_is_read_once_for_the_pixels_of_cropped_decoding(photos, monkeypatch):
    source = prepare(framework.compose("simclr", photos)).feed("train").source
    feed, reads, read = Feed(source, POLICY, len(source), 3), [], FileSource.read
    monkeypatch.setattr(FileSource, "read", lambda own, row: reads.append(row) or read(own, row))

    def batches(**given):
        return list(training_stream(feed, LoaderSettings(**given)).batches(Shard(), 1, 0))

    kept = batches()
    assert sorted(reads) == list(range(len(source)))
    assert_identical(kept, batches(cache=False))
    assert len(reads) == 4 * len(source)


class Megabytes:
    def __init__(self, count):
        self.count, self.decoded = count, 0

    def __len__(self):
        return self.count

    def open(self, index):
        self.decoded += 1
        return LazyImage.of(np.empty((1024, 1024, 1), np.uint8)), index


@pytest.mark.parametrize(
    ("free", "ranks", "count", "kept"),
    [
        (4000, 1, 500, 500),
        (1200, 1, 500, 299),
        (1200, 2, 500, 149),
        (1200, 1, 9000, 64),
        (0, 1, 9, 0),
    ],
)
def test_it_takes_a_quarter_of_the_free_memory_unless_that_is_of_no_use(
    free, ranks, count, kept, monkeypatch
):
    cache = image_cache.ImageCache(source := Megabytes(count), ranks)
    monkeypatch.setattr(
        image_cache, "available_bytes", lambda: (1024 + free) * MB - ranks * cache._held
    )
    for index in [*range(count)] * 2:
        image, label = cache.open(index)
        assert (image.pixels().nbytes, label) == (MB, index)
    assert 2 * count - source.decoded == pytest.approx(kept, abs=1)


@pytest.mark.parametrize("controller", ["", "memory"])
def test_a_limit_on_any_group_above_counts_without_its_file_cache(
    controller, tmp_path, monkeypatch
):
    names = {
        "": ("memory.max", "memory.current", "inactive_file", "max"),
        "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file", 2**62),
    }
    limit, used, cached, unlimited = names[controller]
    (tmp_path / "own").write_text(f"3:cpu:/other\n0:{controller}:/job/step\n")
    for group, most in (("job", 9000), ("job/step", unlimited)):
        (folder := tmp_path / controller / group).mkdir(parents=True)
        for name, text in ((limit, most), (used, 5000), ("memory.stat", f"anon 7\n{cached} 300")):
            (folder / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.available_bytes() == 4300


@pytest.mark.slow
def test_a_waiting_run_gets_the_command_that_packs_its_images(
    photos, tmp_path, monkeypatch, caplog
):
    def advice(waiting, *more):
        job = prepare(framework.compose("simclr", [*given, *more]))
        adviser = pack_advice.PackAdvice(job.settings, job.feed("train"))
        caplog.clear()
        for _ in range(2):
            adviser.consider(waiting)
        return caplog.messages

    given = [*photos, "dataset.holdout=0.25", "image_size=280"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pack_advice, "_WATCHED_SECONDS", 0)
    assert advice(0.8) == advice(0.1, "loader.cache=false") == []
    (message,) = advice(0.8, "loader.cache=false")
    assert "5.0 times" in message and "short_side=320" in message
    path = pack(framework.compose("pack", shlex.split(message.splitlines()[1])[3:]))
    assert f"dataset.packed={path.name}" in message
    assert float(message.split(" GB")[0].split()[-1]) == pytest.approx(
        path.stat().st_size / 1e9, rel=0.1
    )
    assert advice(0.8, "loader.cache=false", f"dataset.packed={path.name}") == []
