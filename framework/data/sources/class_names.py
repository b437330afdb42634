"""From labels as people type them to classes: other spellings, and marks for none."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal

from framework.data.cells import is_missing
from framework.data.sources.label_lists import refuse_lists
from framework.data.sources.number_cells import refuse_numbers
from framework.errors import UserError, listed

_ALPHABET = 3  # so many letters in both cases are an alphabet's classes, and no slips
_NUMBER = re.compile(r"-?[0-9]+([.,]0+|([.,][0-9]+)?[eE]\+[0-9]{2})")
_GAP = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])|(?<=[^\W\d_])\s(?=\d)")


class ClassNames:
    """The training split's classes, and the class that each spelling means."""

    def __init__(
        self,
        classes: Sequence[str],
        spellings: Mapping[str, str] | None = None,
        codes: Mapping[str, str] | None = None,
    ) -> None:
        self.classes = tuple(classes)
        self._codes = codes or {}  # what tables write for each class folder
        self._cells = {folder: cell for cell, folder in self._codes.items()}
        self.spellings = dict(spellings or {})  # the class, or "" for a mark that means none
        self._labels = {name: label for label, name in enumerate(self.classes)} | {"": -1}
        keys = Counter(map(spelling_key, self.classes))
        self._by_key = {key: x for x in self.classes if keys[key := spelling_key(x)] == 1}
        numbers = {x.lstrip("0") or "0": x for x in self.classes if x.isdecimal()}  # 7 for 00007
        self._by_number = numbers if len(numbers) == len(self.classes) else {}

    def cell_for(self, folder: str) -> str:
        """Return what a table that repeats the class folders would write for one, or else ""."""
        return self._cells.get(folder, folder) if self._codes else ""

    def label(self, name: str, is_cell: bool) -> int | None:
        """Return a class's number, -1 for no class, or None for one that training lacks."""
        name = self._codes.get(name, name) if is_cell else name
        if name not in self._labels and name not in self.spellings:
            known = self._by_key.get(spelling_key(name)) or self._by_number.get(name)
            if known is None and not (is_cell and is_missing(name)):
                return None
            self.spellings[name] = known or ""
        return self._labels[self.spellings.get(name, name)]


def classes_of_cells(counts: Mapping[str, int], table: object, heading: str | None) -> ClassNames:
    """Return the classes in a table's column, given how often each of its values occurs.

    With its `heading`, a column is refused if it may hold numbers or lists instead.
    """
    if heading is not None:
        refuse_numbers(counts, table, heading)
    words = [name for name in counts if not is_missing(name)]
    marks = {x: "" for x in counts if x and is_missing(x) and not _is_class(x, words, table)}
    spellings = _merged({x: n for x, n in counts.items() if x and x not in marks})
    spellings = {name: _as_integer(usual) for name, usual in spellings.items()}
    if heading is not None:
        refuse_lists(set(spellings.values()), table, heading)
    others = {name: its for name, its in spellings.items() if name != its}
    return ClassNames(in_order(set(spellings.values())), others | marks)


def classes_of_folders(names: Sequence[str]) -> ClassNames:
    """Return the classes of sorted folders, of which some may be spelt almost alike."""
    spellings = _merged(dict.fromkeys(names, 1), alphabet=1)
    others = {name: its for name, its in spellings.items() if name != its}
    return ClassNames([name for name in names if name not in others], others)


def classes_of_columns(headings: Collection[str]) -> ClassNames:
    """Return the classes of 0/1 columns. Roboflow adds one for the images that have none."""
    marks = {name: "" for name in headings if name == "Unlabeled"}
    return ClassNames(in_order(name for name in headings if name not in marks), marks)


def in_order(classes: Iterable[str]) -> tuple[str, ...]:
    """Sort class names, by value if all are whole numbers, so that a label of 10 is class 10."""
    names = sorted(classes)
    return tuple(sorted(names, key=int) if all(map(str.isdecimal, names)) else names)


def spelling_key(name: str) -> str:
    """Return what labels share that differ only in case, spacing, a last stop, or as 1 and 1.0."""
    key = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".\0 ")
    return _GAP.sub("", _as_integer(key)) or name


def _as_integer(name: str) -> str:
    """Write 7.0 and 7.00E+00 as 7."""
    if _NUMBER.fullmatch(name) and (number := Decimal(name.replace(",", "."))) == int(number):
        return str(int(number))
    return name


def _merged(counts: Mapping[str, int], alphabet: int = _ALPHABET) -> dict[str, str]:
    """Give each name the commonest of its spellings."""
    groups = defaultdict(list)
    for name in counts:
        groups[spelling_key(name)].append(name)
    letters = [x for x in groups.values() if len(x) > 1 and all(len(name) == 1 for name in x)]
    distinct = {name for each in letters for name in each} if len(letters) >= alphabet else set()
    cases = Counter(_case(name) for name in counts)
    spellings: dict[str, str] = {}
    for names in groups.values():
        usual = min(names, key=lambda x: (-counts[x], -cases[_case(x)], len(x), x.swapcase()))
        spellings |= {name: name if name in distinct else usual for name in names}
    return spellings


def _case(name: str) -> tuple[bool, bool, bool]:
    return name.islower(), name.isupper(), name[:1].isupper()


def _is_class(mark: str, words: Collection[str], table: object) -> bool:
    """Tell a class that only looks like a mark for no label, by the classes beside it."""
    alike = [word for word in words if _case(word) == _case(mark)]
    if mark.lower() == "none" or mark in ("Na", "Nan"):
        return bool(alike)
    if mark in ("-", "?"):
        return any(len(word) == 1 and not word.isalnum() for word in words)
    codes = sorted(word for word in alike if len(word) == 2 and word.isalpha())
    if mark.lower() == "na" and 2 * len(codes) > len(words):
        raise UserError(
            f"{table}: {mark} could be a class, like {listed(codes)}, or mean that there is none.\n"
            f"For no label, empty those cells or write N/A. For a class, rename it, as to {mark}_."
        )
    return False
