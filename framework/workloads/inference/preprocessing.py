"""The preprocessing that travels with an export, with nothing left to a default."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from framework.augment import operations as ops
from framework.augment.entries import normalised_like, normalising
from framework.augment.operations.base import Operation
from framework.augment.operations.photometric import LUMA_WEIGHTS
from framework.augment.policy import build_policy
from framework.config.bounds import parse
from framework.data.pixels.reading import PixelReading
from framework.errors import UserError
from framework.targets import locate


def spelt_out(
    preprocessing: Mapping[str, Any], reading: PixelReading, channels: int = 3
) -> dict[str, Any]:
    """Complete the `preprocessing` of stored weights or of a public model."""
    size, entries = preprocessing["image_size"], list(preprocessing["operations"])
    if not any(issubclass(class_of(entry), ops.Resize) for entry in entries):
        entries.insert(0, {"_target_": f"{ops.__name__}.Resize"})
    if not any(class_of(entry) is ops.Normalize for entry in entries):
        unchanged = {"_target_": f"{ops.__name__}.Normalize", "mean": 0.0, "std": 1.0}
        entries = normalised_like(entries, normalising([unchanged]))
    whole = {"pixels": reading.record(), **preprocessing}
    whole["operations"] = [_with_defaults(entry, size) for entry in entries]
    whole["decoding"] = {
        "orientation": "exif" if reading.former else "exif, or else xmp",
        "ground": ground_of(reading),
        "channels": channels,
        "grey": {"from_rgb": LUMA_WEIGHTS} if channels == 1 else "repeated in each channel",
    }
    return dict(json.loads(json.dumps(whole)))


def ground_of(reading: PixelReading) -> str:
    """Say what lies behind transparent pixels."""
    return "dropped" if reading.former else reading.ground or "by lightness"


def class_of(entry: Mapping[str, Any]) -> type:
    """Return an operation's class; `object` for a function, or for code that is not at hand."""
    with suppress(UserError):
        if isinstance(found := locate(entry["_target_"], "preprocessing"), type):
            return found
    return object


def _with_defaults(entry: Mapping[str, Any], size: int | list[int]) -> dict[str, Any]:
    operation: Any = class_of(entry)
    if not operation.__module__.startswith(ops.__name__):
        return dict(entry)
    build_policy([dict(entry)], image_size=size, views=None, setting="preprocessing")  # checks it
    given = {key: value for key, value in entry.items() if key != "_target_"}
    whole = asdict(
        parse(operation, given) if issubclass(operation, Operation) else operation(**given)
    )
    if operation is ops.Letterbox:
        whole["resize"] = whole["resize"] or whole["size"]
    elif operation is ops.ResizeCenterCrop and isinstance(size, int):
        whole["resize"] = whole["resize"] or int(size / whole["fraction"])
    return {"_target_": entry["_target_"]} | whole
