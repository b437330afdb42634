"""Pairs of images: in two folders under equal names, or side by side in one file each."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from framework.config.dataset import DOMAINS
from framework.config.values import applies_only
from framework.data.images import read_header
from framework.data.sources.catalog import Span
from framework.data.sources.files import FileSource
from framework.data.sources.split_folders import named_splits
from framework.data.sources.unpaired import NoTrainingFolder, Unpaired
from framework.data.spans import evenly_spaced
from framework.errors import UserError

_SAMPLES = 32


class Paired(Unpaired):
    reads_halves = True
    _half: int | None = None

    def locate(self) -> tuple[Path | None, dict[str, Path]]:
        if self.settings.a_path:
            applies_only("dataset.path", "dataset.side_by_side", self.settings.side_by_side or None)
        return super().locate()

    def within(self, root: Path) -> tuple[Path, dict[str, Path]]:
        if not self.settings.side_by_side:
            with suppress(NoTrainingFolder):
                if (found := super().within(root))[1]:
                    return found
            if self.settings.side_by_side is False or self._own(root / "test"):
                return super().within(root)
        self._half = DOMAINS.index(self.settings.stored_as)
        folders = named_splits(root) or {"train": root}
        if "train" not in folders and self.settings.train_split.partition("[")[0] == "train":
            raise NoTrainingFolder(
                f"{root} has no folder train or trainA.\nGive a dataset.path that holds one."
            )
        return root, folders

    def read(self, split: str) -> FileSource:
        source = super().read(split)
        if self._half is not None and not self.settings.side_by_side:
            _require_two_squares(source, self.root)
        return replace(source, half=self._half)

    def open(self, spans: Sequence[Span]) -> FileSource:
        return replace(super().open(spans), half=self._half)

    def understood(self) -> list[str]:
        if self._half is None:
            return super().understood()
        left, right = "BA" if self.settings.reverse else "AB"
        return [*super().understood(), f"Each file has {left} at the left and {right} at the right"]


def _require_two_squares(source: FileSource, root: Path | None) -> None:
    """Refuse to cut in two what may be plain images."""
    for row in evenly_spaced(len(source), _SAMPLES):
        try:
            width, height = read_header(path := source.name_of(row)).size
        except UserError:  # reading it will say so, or skip it
            continue
        if width != 2 * height:
            raise UserError(
                f"{root} has no folders trainA and trainB, and {path} is not two squares side by "
                f"side: it has {width} x {height} pixels.\nName two folders with dataset.a_path "
                "and dataset.b_path. If each file does hold a pair, add dataset.side_by_side=true."
            )
