"""The pictures and tables that a run has shown, in its `exhibits/` folder."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from framework.evaluation.figures import Figure, Picture, Table
from framework.evaluation.pictures import png_bytes
from framework.files import write_bytes, write_text


class Entry(NamedTuple):
    step: int
    name: str
    path: Path  # of its description, which is written last; a picture's PNG lies beside it

    def read(self) -> Figure:
        fields = json.loads(self.path.read_bytes())
        if "rows" in fields:
            return Table(**fields)
        with Image.open(self.path.with_suffix(".png")) as image:
            return Picture(**fields, image=np.asarray(image))


class Gallery:
    def __init__(self, run_folder: Path) -> None:
        self._folder = run_folder / "exhibits"

    def add(self, step: int, figures: Sequence[Figure]) -> None:
        for figure in figures:
            path, fields = self._folder / f"{step:09d}-{figure.name}.json", figure._asdict()
            if isinstance(figure, Picture):
                write_bytes(path.with_suffix(".png"), png_bytes(fields.pop("image")))
            write_text(path, json.dumps(fields))

    def entries(self) -> list[Entry]:
        """Return the stored figures, in the order of their steps."""
        named = ((path, path.stem.split("-", 1)) for path in self._folder.glob("[0-9]*-*.json"))
        return sorted(Entry(int(step), name, path) for path, (step, name) in named)

    def newest(self, name: str) -> list[Figure]:
        """Return the last figure of that name, in a list that is empty if there is none."""
        return [entry.read() for entry in [x for x in self.entries() if x.name == name][-1:]]

    def rewind(self, step: int) -> None:
        """Drop what came after `step`, since those steps will be taken again."""
        for entry in self.entries():
            if entry.step > step:
                entry.path.unlink()
                entry.path.with_suffix(".png").unlink(missing_ok=True)

    def selection(self, most: int = 6, until: int | None = None) -> list[tuple[int, Figure]]:
        """Return at most `most` figures of each name, spread up to a step, the newest first."""
        by_name: dict[str, list[Entry]] = {}
        for entry in self.entries():
            if until is None or entry.step <= until:
                by_name.setdefault(entry.name, []).insert(0, entry)
        chosen = []
        for entries in by_name.values():
            places = np.linspace(0, len(entries) - 1, min(most, len(entries))).round()
            chosen += [entries[int(place)] for place in places]
        return [(entry.step, entry.read()) for entry in chosen]
