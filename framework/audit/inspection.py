"""Decoding every image of a split, as training would, and keeping a few facts about each."""

import hashlib
import io
import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import ExifTags, Image
from tqdm import tqdm

from framework.audit.findings import Case
from framework.data.images import read_header
from framework.data.source import Source
from framework.data.sources.files import FileSource
from framework.data.targets import are_flags, targets_of
from framework.data.threads import map_in_threads
from framework.errors import UserError

THUMBNAIL = 16  # pixels on a side
_CHUNK = 64
_FACTS = np.dtype(
    [
        ("height", np.int32),  # 0 if the image cannot be read
        ("width", np.int32),
        ("label", np.int64),
        ("digest", "V16"),  # of the decoded pixels
        ("plain", np.bool_),  # every pixel is the same
        ("colour", np.uint8, 3),  # the mean
        ("thumbnail", np.uint8, (THUMBNAIL, THUMBNAIL)),  # grey
    ]
)


@dataclass(frozen=True)
class Inspected:
    name: str
    source: Source
    facts: np.ndarray  # [N] of _FACTS
    modes: list[str]
    errors: dict[int, str]

    @property
    def readable(self) -> np.ndarray:
        return np.flatnonzero(self.facts["height"])

    @cached_property
    def _has_flags(self) -> bool:
        return (targets := targets_of(self.source)) is not None and are_flags(targets)

    def example(self, index: int) -> str:
        if isinstance(self.source, FileSource):
            return self.source.files[index].path
        return f"{self.name} example {index}"

    def case(self, index: int, detail: str = "") -> Case:
        return Case(self.name, self.example(index), detail)

    def class_of(self, index: int) -> str:
        """Return an image's class, or in its place its labels or numbers."""
        if (targets := targets_of(self.source)) is not None:
            pairs = list(zip(self.source.classes, targets[index].tolist(), strict=True))
            if self._has_flags:
                return " + ".join(name for name, value in pairs if value == 1) or "no label"
            return ", ".join(f"{value:g}" for _, value in pairs)
        label = self.facts["label"][index]
        return self.source.classes[label] if 0 <= label < len(self.source.classes) else ""


def inspect(name: str, source: Source, threads: int) -> Inspected:
    count = len(source)
    split = Inspected(name, source, np.zeros(count, _FACTS), [""] * count, {})

    def inspect_chunk(indices: range) -> int:
        for index in indices:
            _inspect_image(split, index)
        return len(indices)

    chunks = (range(start, min(start + _CHUNK, count)) for start in range(0, count, _CHUNK))
    bar = tqdm(total=count, desc=f"Reading {name}", unit="image", leave=False, disable=None)
    with bar, warnings.catch_warnings(action="ignore"):  # Pillow's, which name no file
        for done in map_in_threads(inspect_chunk, chunks, threads):
            bar.update(done)
    return split


def as_bytes(pixels: np.ndarray) -> Image.Image:
    """Convert decoded pixels [H,W,1 or 3] of either depth to an 8-bit Pillow image."""
    pixels = (pixels >> 8).astype(np.uint8) if pixels.dtype == np.uint16 else pixels
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def _inspect_image(split: Inspected, index: int) -> None:
    try:
        pixels, label = split.source[index]
    except Exception as error:  # a user's class may raise anything
        cause = str(error).partition("\n")[0] if isinstance(error, UserError) else repr(error)
        split.errors[index] = cause.removeprefix(split.example(index)).strip(" .")
        return
    small = as_bytes(pixels).resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BOX)
    digest = hashlib.sha256(str(pixels.shape).encode())
    digest.update(pixels.data)
    grey = small.convert("L")
    low, high = grey.getextrema()
    split.facts[index] = (
        *pixels.shape[:2],
        label,
        digest.digest()[:16],
        low == high and (pixels == pixels[0, 0]).all(),
        small.resize((1, 1), Image.Resampling.BOX).getpixel((0, 0)),
        np.asarray(grey),
    )
    split.modes[index] = _mode(split, index, pixels)


def _mode(split: Inspected, index: int, pixels: np.ndarray) -> str:
    """Describe how the image is stored if it has a file, and else how it was decoded."""
    words = ["grey" if pixels.shape[-1] == 1 else "RGB"]
    if isinstance(source := split.source, FileSource):
        data = source.read(index)
        words = [read_header(source.name_of(index), data).format, *words]
        if words[0] not in ("TIFF", "HEIF"):  # of which Pillow reads only some, or none
            with Image.open(io.BytesIO(data)) as image:
                names = {"1": "1-bit", "L": "grey", "LA": "grey and alpha", "P": "palette"}
                words[1] = words[1] if image.mode[0] in "IF" else names.get(image.mode, image.mode)
                words += ["turned by EXIF"] * _is_rotated(image)
    return " ".join(words + ["16-bit"] * (pixels.dtype == np.uint16))


def _is_rotated(image: Image.Image) -> bool:
    try:  # without the tags in its header, asking a PNG for them would decode it again
        return "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation, 1) != 1
    except Exception:  # an image with damaged tags is still usable
        return False
