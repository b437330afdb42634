"""How a folder was understood, in the few lines that a run begins with."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from framework.data.sources.class_names import ClassNames
from framework.data.sources.filelist import FileList
from framework.data.sources.folder_tree import FolderTree
from framework.data.sources.label_table import LabelTable
from framework.data.sources.layout import Layout
from framework.data.sources.scanning import skips
from framework.data.sources.target_cells import TargetCells
from framework.errors import UserError, listed


@dataclass
class FolderSummary:
    """What a `Folder` notes as it reads its splits. Paths are shown from `root`."""

    root: Path | None
    places: dict[str, str] = field(default_factory=dict)  # by split
    tables: dict[Path, str] = field(default_factory=dict)  # how each is read
    unused: list[Path] = field(default_factory=list)  # folders
    # The pictures and folders that lie beside what a wrapper holds.
    passed: dict[Path, tuple[int, list[Path]]] = field(default_factory=dict)
    lost: Counter[str] = field(default_factory=Counter)  # images, by cause
    unread: dict[Path, Counter[str]] = field(default_factory=dict)  # pictures, by extension
    vanished: list[str] = field(default_factory=list)  # classes
    unlabelled: Path | None = None  # the test split's folder

    def note_layout(self, layout: Layout, tree: FolderTree) -> None:
        self.unused += layout.unused
        if layout.given != layout.root:
            self.passed[layout.given] = tree.beside(layout.given, layout.root)

    def note_split(self, split: str, folder: Path, table: LabelTable | None, how: str = "") -> None:
        name = "a split" if Path(split).is_absolute() else split
        self.places[split] = f"{name} {how or f'in {self.shown(folder)}/'}"
        if table:
            self.tables[table.path] = table.columns.describe()

    def note_unread(
        self, folder: Path, files: FileList, is_own: Callable[[str], bool], by_folders: bool
    ) -> None:
        """Count the pictures that are not read, and refuse a class that has no others."""
        unread = {key: count for key, count in files.listing.unread.items() if is_own(key[0])}
        if not unread or folder in self.unread:
            return
        self.unread[folder] = endings = Counter[str]()
        for (_, ending), count in unread.items():
            endings[ending] += count
        tops = {subpath.partition("/")[0] for subpath, _ in unread} - {""}
        found = files.top_folders() if by_folders and tops else []
        if 2 * found.count("") >= len(found):  # the folders are no classes
            return
        for name in sorted(tops - set(found)):
            own = sorted({ending for subpath, ending in unread if subpath.startswith(f"{name}/")})
            cause = f"all its pictures are in formats that are not read ({listed(own)})"
            if not skips(str(folder / name), cause):
                raise UserError(
                    f"The class in {folder / name} would be lost: {cause}.\nConvert them to JPEG "
                    "or PNG. To go on without it, move it away or add dataset.skip_broken=true."
                )
            self.vanished += [] if name in self.vanished else [name]

    def unread_words(self) -> str:
        endings = sum(self.unread.values(), Counter[str]())
        if not endings:
            return ""
        words = f"{_count(endings.total(), 'picture')} in formats that are not read"
        words += f" ({listed(sorted(endings))})"
        return (
            f"{words}, and so the whole class {listed(self.vanished)}" if self.vanished else words
        )

    def lines(self, names: ClassNames | None, targets: TargetCells | None) -> list[str]:
        """Return the lines. `names` is None where labels were not asked for."""
        lines = ["Layout: " + "; ".join(self.places.values())]
        by_reading = _inverted({self.shown(path): how for path, how in self.tables.items()})
        lines += [f"Table: {', '.join(paths)} ({how})" for how, paths in by_reading.items()]
        if names and names.classes:
            classes = f"Classes ({len(names.classes):,}): {listed(names.classes)}"
            lines += targets.lines() if targets else [classes]
            spellings = _inverted({x: its for x, its in names.spellings.items() if its})
            if merged := [f"{_quoted(others)} as {name!r}" for name, others in spellings.items()]:
                lines.append(f"Labels read as others: {listed(merged, '; ')}")
        elif names:
            lines.append("Classes: none, as neither folders nor a table give them")
        left_out = [f"{_count(count, 'image')} {cause}" for cause, count in self.lost.items()]
        if strays := sum(count for count, _ in self.passed.values()):
            left_out.append(f"{_count(strays, 'image')} outside the data's own folder")
        left_out += filter(None, [self.unread_words()])
        unused = [*self.unused, *(x for _, folders in self.passed.values() for x in folders)]
        if unused := [folder for folder in unused if str(folder) not in self.places]:
            left_out.append(f"the images in {listed([f'{self.shown(x)}/' for x in unused])}")
        if self.unlabelled and self.unlabelled != self.root:
            left_out.append(f"{self.shown(self.unlabelled)}/, a test split without labels")
        return [*lines, f"Left out: {'; '.join(left_out)}"] if left_out else lines

    def shown(self, path: Path) -> str:
        if self.root is None or not path.is_relative_to(self.root):
            return str(path)
        return self.root.name if path == self.root else path.relative_to(self.root).as_posix()


def without_label(marks: Sequence[str]) -> str:
    return f"without a label (empty, or {_quoted(marks)})" if marks else "without a label"


def _quoted(names: Iterable[str]) -> str:
    return listed([repr(name) for name in sorted(names)])


def _inverted(mapping: Mapping[str, str]) -> dict[str, list[str]]:
    keys = defaultdict(list)
    for key, value in mapping.items():
        keys[value].append(key)
    return keys


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
