"""Who races whom, and what is expected of the result."""

import importlib.util
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import decoding, sharding, translating
from benchmarks.race import Contender
from benchmarks.table import Row
from benchmarks.work import Images, Work, photos, small_images
from framework.config.schema import ENGINES

SIMCLR_32 = Work("simclr", 32, 256, strength=0.5)
SIMCLR_224 = Work("simclr", 224, 32, blur=0.5)
DINO_224 = Work("dino", 224, 16)
CROP_224 = Work("crop", 224, 32)
CIFAR = Work("cifar", 32, 256)
_LINES = 128  # two batches
RECIPES = ("simclr", "classify", "cyclegan", "seq2seq")

OURS, PACKED, BYTES, FLOOR = "Tandem", "packed", "bytes", "decoding"
CACHED, DALI = "cached", "DALI"
ORIGINAL, ANTIALIASED = "tf.data", "tf.data, antialiased"
TORCHVISION = ("torchvision", "torchvision on Pillow")
LOADERS: dict[str, tuple[str, dict[str, Any]]] = {
    OURS: ("ours.host", {}),
    PACKED: ("ours.host", {}),
    BYTES: ("ours.host", {"finish": "device"}),
    CACHED: ("ours.host", {"cache": None}),
    "two processes": ("ours.processes", {}),
    "graph": ("ours.graph", {}),
    "graph bytes": ("ours.graph", {"finish": "device"}),
    DALI: ("dali_peer.pipeline", {}),
    ANTIALIASED: ("tensorflow_peer.plain", {"antialias": True}),
    FLOOR: ("ours.decoding_alone", {}),
    "albumentations": ("torch_peers.albumentations", {}),
    "kornia": ("torch_peers.kornia", {}),
    "lightly": ("torch_peers.lightly", {}),
    ORIGINAL: ("tensorflow_peer.plain", {}),
    TORCHVISION[0]: ("torch_peers.torchvision", {"pillow": False}),
    TORCHVISION[1]: ("torch_peers.torchvision", {"pillow": True}),
}


class Race(NamedTuple):
    contenders: list[Contender]
    rows: list[Row]


@dataclass
class Setting:
    """The cores and the images, which are prepared when first needed."""

    cores: int
    data_dir: Path | None
    photo_dir: Path | None
    scratch: Path
    text_runs: Sequence[Path] = ()
    sentences: Path | None = None

    @cached_property
    def small(self) -> Images:
        return small_images(self.data_dir, self.scratch)

    @cached_property
    def photos(self) -> Images:
        return photos(self.photo_dir, self.scratch)

    @cached_property
    def packed(self) -> Images:
        return self.photos.packed()

    def loader(self, name: str, work: Work, cores: int | None = None) -> Contender:
        images = self.small if work.size <= 32 else self.photos
        images = self.packed if name in (PACKED, BYTES) else images
        (target, more), cores = LOADERS[name], cores or self.cores
        arguments = {"work": work, "images": images, "cores": cores} | more
        return Contender(name, f"benchmarks.loaders.{target}", arguments, cores)

    def loaders(self, work: Work, *rows: Row) -> Race:
        names = (name for row in rows for name in (row.ours, *row.peers, row.floor) if name)
        return Race([self.loader(name, work) for name in dict.fromkeys(names)], list(rows))


def has_dali() -> bool:
    """It takes a gigabyte, so it races only where it is installed."""
    return all(map(importlib.util.find_spec, ("nvidia", "nvidia.dali")))


def _small(setting: Setting) -> Iterator[Race]:
    peers = ("kornia", ORIGINAL, "albumentations", *TORCHVISION, "lightly")
    yield setting.loaders(SIMCLR_32, Row("SimCLR, two views, 32 px", OURS, peers, 12))
    row = Row("CIFAR crop, flip and cutout", OURS, ("albumentations", *TORCHVISION), 30)
    yield setting.loaders(CIFAR, row)


def _photos(setting: Setting) -> Iterator[Race]:
    peers = (*[DALI] * has_dali(), "albumentations", *TORCHVISION, "lightly")
    best = peers[:-3]
    yield setting.loaders(
        SIMCLR_224,
        Row("SimCLR, two views, 224 px, from JPEG", OURS, peers, 2, FLOOR),
        Row("the same, kept in memory", CACHED, best, 4),
        Row("the same, packed", PACKED, best, 3.5),
        Row("the same, packed, `loader.finish=device`: the host's part", BYTES, best, None),
    )
    yield setting.loaders(
        CROP_224,
        Row("Crop and flip, 224 px, from JPEG", OURS, peers[:-1], 1.5, FLOOR),
        Row("the same, kept in memory", CACHED, best, 6),
        Row("the same, packed", PACKED, best, 6),
    )


def _dino(setting: Setting) -> Iterator[Race]:
    title = "DINO, two views of 224 px and eight of 96 px, from JPEG"
    yield setting.loaders(DINO_224, Row(title, OURS, ["lightly"], 5, FLOOR))


def _shards(setting: Setting) -> Iterator[Race]:
    """Race the lightest policy for photos, in which reading weighs most."""
    folder, photos = setting.loader(OURS, CROP_224), setting.photos
    forms = {"tar shards": sharding.as_tars(photos), "Parquet": sharding.as_parquet(photos)}
    contenders = [
        replace(folder, name=name, arguments=folder.arguments | {"images": images})
        for name, images in (forms | {"folder": photos}).items()
    ]
    rows = [Row(f"Crop and flip, 224 px, from {name}", name, ["folder"], 0.9) for name in forms]
    yield Race(contenders, rows)


def _graph(setting: Setting) -> Iterator[Race]:
    yield setting.loaders(
        replace(SIMCLR_224, blur=0),
        Row("`loader=graph`, SimCLR, 224 px, no blur", "graph", [ANTIALIASED], 1.2, FLOOR),
        Row("the same, `loader.finish=device`: the host's part", "graph bytes", [ORIGINAL], 1.3),
    )


def _threads(setting: Setting) -> Iterator[Race]:
    for title, work in (("32 px", SIMCLR_32), ("224 px from JPEG", SIMCLR_224)):
        row = Row(f"Two loader threads, SimCLR, {title}", OURS, ["two processes"], 0.95)
        yield Race([setting.loader(name, work, 2) for name in (OURS, *row.peers)], [row])


def _pretraining(setting: Setting) -> Iterator[Race]:
    for title, work, images in (
        ("32 px", SIMCLR_32, setting.small),
        ("224 px from JPEG", replace(SIMCLR_224, batch_size=16), setting.photos),
    ):
        arguments = {"work": work, "images": images, "cores": 2}
        contenders = [
            Contender(name, f"benchmarks.steps.pretraining.{target}", arguments, 2)
            for name, target in ((OURS, "ours"), ("lightly", "lightly"))
        ]
        yield Race(
            contenders, [Row(f"Training SimCLR, two cores, {title}", OURS, ["lightly"], 1.3)]
        )


def _translating(setting: Setting) -> Iterator[Race]:
    for index, run in enumerate(setting.text_runs):
        assert setting.sentences
        lines, run = setting.sentences.read_text("utf-8-sig").splitlines()[:_LINES], run.resolve()
        folder = translating.exported(run, setting.scratch / f"export{index}")
        entrants = {
            OURS: ("ours", {"run": run}),
            "CTranslate2": ("ctranslate2", {"folder": folder}),
        }
        contenders = [
            Contender(
                name, f"benchmarks.translating.{target}", own | {"lines": lines}, setting.cores
            )
            for name, (target, own) in entrants.items()
        ]
        yield Race(contenders, [Row(f"Beam 4, {run.name}", OURS, ["CTranslate2"], 0.7)])


def _beams(setting: Setting) -> Iterator[Race]:
    for model, shape in decoding.SHAPES.items():
        entrants = {OURS: "ours", "`transformers.generate`": "marian"}
        contenders = [
            Contender(name, f"benchmarks.decoding.{target}", {"shape": shape}, setting.cores)
            for name, target in entrants.items()
        ]
        yield Race(contenders, [Row(f"Beam 4, `{model}`", OURS, list(entrants)[1:], 1.5)])


def _steps(setting: Setting) -> Iterator[Race]:
    for engine, bare in zip(ENGINES, ("bare_torch", "bare_tensorflow"), strict=True):
        for recipe in RECIPES:
            own = {"recipe": recipe, "engine": engine}
            contenders = [
                Contender(OURS, "benchmarks.steps.recipe.train", own, setting.cores),
                Contender(
                    "bare", f"benchmarks.steps.{bare}.train", {"recipe": recipe}, setting.cores
                ),
            ]
            row = Row(f"A step of `{recipe}` on {engine}", OURS, ["bare"], 1.05, as_time=True)
            yield Race(contenders, [row])


RACES: dict[str, Callable[[Setting], Iterator[Race]]] = {
    "small": _small,
    "photos": _photos,
    "dino": _dino,
    "shards": _shards,
    "graph": _graph,
    "threads": _threads,
    "beams": _beams,
    "translating": _translating,
    "steps": _steps,
    "pretraining": _pretraining,
}
