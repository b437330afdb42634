"""What a run on images stores of how it read their pixels, and what its hash covers of that."""

from collections.abc import Mapping
from typing import Any

from framework.config.schema import Settings
from framework.data.pixels.choosing import Readings
from framework.data.pixels.reading import PixelReading
from framework.runs.lineage import source_runs
from framework.runs.weights import read_weights

_ByDomain = Mapping[str, PixelReading]  # "" for one set of images
_SETTINGS = [f"{domain}{key}" for domain in ("", "a_", "b_") for key in ("value_range", "bands")]


def starting_readings(settings: Settings) -> Readings | None:
    """Return those of the weights that the run starts from, or else of its teacher."""
    run = next(iter(source_runs(settings).values()), None)
    return (lambda domain: read_weights(run).reading(domain)) if run else None


def pixel_record(readings: _ByDomain) -> dict[str, Any]:
    """Return the entry of `derived.json`."""
    records = {domain: reading.record() for domain, reading in readings.items()}
    return {"pixels": records.get("", records)}


def pixel_preprocessing(readings: _ByDomain) -> dict[str, Any]:
    """Return the entry of the weights. A run of the former reading goes on without one."""
    return {} if all(x.former for x in readings.values()) else pixel_record(readings)


def pixel_identity(settings: Settings, readings: _ByDomain) -> dict[str, Any]:
    given = {f"dataset.{key}": getattr(settings.dataset, key, None) for key in _SETTINGS}
    found = {domain: own for domain, x in readings.items() if (own := x.identity())}
    return {k: x for k, x in (given | {"dataset (pixels)": found.get("", found)}).items() if x}
