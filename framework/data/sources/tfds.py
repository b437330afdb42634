"""Any image set that TensorFlow Datasets has prepared, in either of its file formats."""

import copy
import json
import logging
import shlex
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from framework.augment.lazy_image import LazyImage
from framework.config.dataset import DatasetSettings, label_keys
from framework.data.fingerprints import combined, digests_of, fingerprint_of
from framework.data.images import decode_raster, open_image, raster_unless_plain
from framework.data.pixels.raster import Raster
from framework.data.pixels.reading import PLAIN, PixelReading
from framework.data.source import Example, InRecords, Source
from framework.data.sources.catalog import Catalog, Span
from framework.data.sources.prepared import Place, Prepared, default_data_dir, find_prepared
from framework.data.sources.records import Shard, TfRecordShard, first_values, open_shard
from framework.data.threads import READ_THREADS, map_in_threads
from framework.errors import UserError

logger = logging.getLogger(__name__)

_INDEX_THREADS = 16  # indexing waits on the disk or the network


class Tfds(Catalog):
    """Opening reads the metadata only."""

    def __init__(
        self, settings: DatasetSettings, data_dir: Path, folder: Place | None = None
    ) -> None:
        super().__init__(settings, data_dir)
        self.prepared = Prepared(folder or locate_prepared(settings, data_dir))
        self.stored = tuple(self.prepared.splits)
        image_key = self._choose("image_key", "Image", "image")
        if image_key is None:
            raise UserError(
                f"{self.prepared.folder} has no image to read. Its features are "
                f"{', '.join(self.prepared.features)}.\nChoose a set of images."
            )
        if "float" in str(self.prepared.features[image_key].content.get("dtype")):
            raise UserError(
                f"The feature {image_key} of {self.prepared.folder} holds floating-point values.\n"
                "Set dataset.image_key to an image of 8 or 16 bits."
            )
        self.image_key = image_key
        self.label_key = self._choose("label_key", "ClassLabel", "label")
        self.classes = self.prepared.classes(self.label_key) if self.label_key else ()
        if not self.classes:
            self.label_key = None

    def default_eval(self) -> str | None:
        split = super().default_eval()
        if split is None and self.classes:
            logger.warning(
                "%s has no validation or test split, so nothing is evaluated. To hold some "
                "out of training, add dataset.eval_split=validation.",
                self.prepared.name,
            )
        return split

    def read(self, split: str) -> Source:
        return self.open([Span(split, 0, self.size(split))])

    def size(self, split: str) -> int:
        return self.prepared.splits[split].starts[-1]

    def open(self, spans: Sequence[Span]) -> Source:
        return RecordSource(self, spans)

    def _choose(self, setting: str, kind: str, usual: str) -> str | None:
        """Return the user's feature, else the set's supervised one, else the only one."""
        keys = [key for key, feature in self.prepared.features.items() if feature.kind == kind]
        wanted = self.settings.image_key if kind == "Image" else "".join(label_keys(self.settings))
        if wanted == "none" or (kind == "ClassLabel" and not self.settings.labelled):
            return None
        preferred = [*self.prepared.supervised_keys, usual, *(keys if len(keys) == 1 else [])]
        key = next((key for key in ([wanted] if wanted else preferred) if key in keys), None)
        if key is None and (wanted or keys):
            raise UserError(
                f"dataset.{setting} must name one of the {kind} features of {self.prepared.name}.\n"
                f"Choose from: {', '.join(keys + ['none'] * (kind == 'ClassLabel'))}."
            )
        return key


def locate_prepared(settings: DatasetSettings, data_dir: Path) -> Place:
    """Return the version folder of the set that `dataset.name` names."""
    name, path = settings.name, settings.path
    roots = [Place(path)] if path else [Place(data_dir), default_data_dir()]
    for root in roots:
        if folder := find_prepared(root, name, inside=bool(path)):
            return folder
    builder = f"tfds.builder({_literal(name)}, data_dir={_literal(roots[0].url)})"
    code = f"import tensorflow_datasets as tfds; {builder}.download_and_prepare()"
    raise UserError(
        f"dataset.name={name} is not prepared in {' or '.join(map(str, roots))}.\n"
        "Set dataset.path to where it is, or prepare it once. This needs the `tensorflow` "
        "extra (`tfds build` does the same, and needs apache-beam too):\n"
        f"  python -c {shlex.quote(code)}"
    )


def _literal(text: str) -> str:
    """Write a Python string in double quotes, which stay readable inside a shell's single ones."""
    return json.dumps(text, ensure_ascii=False)


class _ShardRange(NamedTuple):
    shard: Any  # of the set's file format
    start: int
    stop: int


class RecordSource:
    """Examples in the order of their shards, which is the order that TFDS's slices count in."""

    def __init__(self, catalog: Tfds, spans: Sequence[Span], reading: PixelReading = PLAIN) -> None:
        self.catalog = catalog
        self.reading = reading
        self.spans = spans
        self.classes = catalog.classes
        self.image_key, self.label_key = catalog.image_key, catalog.label_key
        self._shards: dict[str, Shard] = {}  # shared: `dataset.limit` makes a span of each example
        self._ranges = [part for span in spans for part in self._ranges_of(span)]
        self._starts = [0, *accumulate(part.stop - part.start for part in self._ranges)]

    def _ranges_of(self, span: Span) -> Iterator[_ShardRange]:
        prepared = self.catalog.prepared
        info = prepared.splits[span.split]
        for number in range(bisect_right(info.starts, span.start) - 1, len(info.shards)):
            name, first, length = info.shards[number], info.starts[number], info.lengths[number]
            if first >= span.stop:
                return
            start, stop = max(span.start - first, 0), min(span.stop - first, length)
            if start < stop:
                if name not in self._shards:
                    self._shards[name] = open_shard(prepared, name, length, self.catalog.data_dir)
                yield _ShardRange(self._shards[name], start, stop)

    @cached_property
    def fingerprint(self) -> str:
        self._read_shards()
        ranges = [(shard.checksum(), start, stop) for shard, start, stop in self._ranges]
        return fingerprint_of(ranges, self.image_key, self.label_key, self.classes)

    def digests(self) -> np.ndarray | None:
        if not self.catalog.prepared.folder.is_local:
            return None
        self._read_shards()
        return np.concatenate([x.digests(self.image_key)[i:j] for x, i, j in self._ranges])

    def keys(self) -> np.ndarray:
        """Name each record by its shard's content and its row, which cover its label too."""
        self._read_shards()
        features = f"{self.image_key}/{self.label_key}"
        shards = digests_of((f"{x.shard.checksum()}/{features}" for x in self._ranges), "shard")
        rows = np.concatenate([np.arange(start, stop) for _, start, stop in self._ranges])
        return combined(shards.repeat(np.diff(self._starts)), rows)

    def _read_shards(self) -> None:
        """Have each shard learn its content, in parallel and while it is in the file cache."""

        def read(shard: Shard) -> None:
            shard.checksum()
            if shard.place.is_local:
                shard.digests(self.image_key)

        with closing(map_in_threads(read, self._shards.values(), READ_THREADS)) as done:
            list(tqdm(done, "Digesting shards", len(self._shards), leave=False, delay=1))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Example:
        image, label = self.open(index)
        return Example(image.pixels(), label)

    def open(self, index: int) -> tuple[LazyImage, int]:
        data, name, label = self._read(index)
        return open_image(data, name, self.reading), label

    def raster(self, index: int, plain_too: bool = True) -> Raster | None:
        data, name, _ = self._read(index)
        return (decode_raster if plain_too else raster_unless_plain)(data, name)

    def name_of(self, index: int) -> str:
        return self._read(index)[1]

    def with_reading(self, reading: PixelReading) -> Source:
        other = copy.copy(self)
        other.reading = reading
        return other

    @property
    def is_plain(self) -> bool:
        """Take the metadata's word for shards in a bucket, since a look would download one."""
        prepared = self.catalog.prepared
        content = prepared.features[self.image_key].content
        *_, channels = content.get("shape", {}).get("dimensions") or [3]
        deep = "16" in str(content.get("dtype"))
        return not (prepared.folder.is_local or deep or int(channels) in (2, 4))

    def _read(self, index: int) -> tuple[bytes, str, int]:
        """Return a record's encoded image, its name for a message, and its label."""
        index = range(len(self))[index]
        part = bisect_right(self._starts, index) - 1
        shard, start, _ = self._ranges[part]
        row = start + index - self._starts[part]
        image_key, label_key = self.image_key, self.label_key or ""
        record = shard.read(row)
        shard.check_unchanged()
        with shard.place.reading():
            values = first_values(record, (image_key, label_key))
            data, label = values.get(image_key), values.get(label_key, -1)
            if not isinstance(data, bytes) or not isinstance(label, int):
                raise ValueError(f"record {row} does not have the features that it should")
        return data, f"Record {row} of {shard.place}", label

    def sample(self, count: int) -> Source:
        """Return the first examples: TFDS shuffles a set as it writes it."""
        if count >= len(self):
            return self
        spans = []
        for split, start, stop in self.spans:
            if count > 0:
                spans.append(Span(split, start, min(stop, start + count)))
            count -= stop - start
        return RecordSource(self.catalog, spans, self.reading)

    def take(self, rows: np.ndarray) -> Source:
        """Return these examples. Those that follow one another in a split become one span."""
        ends = np.cumsum([stop - start for _, start, stop in self.spans])
        spans: list[Span] = []
        for row, number in zip(rows.tolist(), ends.searchsorted(rows, "right"), strict=True):
            split, _, stop = self.spans[number]
            start = stop - int(ends[number]) + row
            if spans and (spans[-1].split, spans[-1].stop) == (split, start):
                spans[-1] = spans[-1]._replace(stop=start + 1)
            else:
                spans.append(Span(split, start, start + 1))
        return RecordSource(self.catalog, spans, self.reading)

    def storage(self) -> InRecords | None:
        """Return the source itself if its shards are TFRecords, which the graph loader can read."""
        return self if self.catalog.prepared.file_format == "tfrecord" else None

    def ranges(self) -> list[tuple[str, int, int]]:
        return [(shard.place.url, start, stop) for shard, start, stop in self._ranges]

    def index(self) -> tuple[list[str], np.ndarray]:
        shards = [part.shard for part in self._ranges]
        rows = [np.empty((0, 2), np.int64)]
        offsets = map_in_threads(TfRecordShard.offsets, shards, _INDEX_THREADS)
        progress = tqdm(offsets, "Indexing shards", len(shards), leave=False, delay=2)
        for number, (found, part) in enumerate(zip(progress, self._ranges, strict=True)):
            starts = found[part.start : part.stop]
            rows.append(np.column_stack([np.full_like(starts, number), starts]))
        return [shard.place.url for shard in shards], np.concatenate(rows)
