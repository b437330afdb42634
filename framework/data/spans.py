"""Reading a split setting, such as `train[:20%]+val`, as spans of a catalog's splits."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from framework.data.sources.catalog import NamedSplits, Span
from framework.data.targets import targets_of
from framework.errors import NoSuchSplit, UserError

_BOUND = r"\s*(-?\d+(?:\.\d+)?%|-?\d+)?\s*"
_SLICE = re.compile(rf"(.+)\[{_BOUND}:{_BOUND}\]")


def resolve_spans(catalog: NamedSplits, setting: str, text: str) -> list[Span]:
    """Resolve `train`, `train[:10%]`, `train[100:200]`, a path, or a sum of those."""
    whole = _SLICE.fullmatch(text)
    is_one = catalog.find(text) or (whole and catalog.find(whole[1]))  # a path may hold a plus
    terms = [text] if is_one else [term.strip() for term in text.split("+")]
    spans = [_span(catalog, f"{setting}={text}", term) for term in terms]
    limit, total = catalog.settings.limit, sum(span.stop - span.start for span in spans)
    if limit and limit < total and targets_of(catalog.loaded.get(spans[0].split)) is not None:
        # Any run of their order is a fair sample, and even steps through it need not be.
        ends = [0, *accumulate(span.stop - span.start for span in spans)]
        counts = (stop * limit // total - start * limit // total for start, stop in pairwise(ends))
        return [x._replace(stop=x.start + n) for x, n in zip(spans, counts, strict=True) if n]
    return _limited(spans, limit)


def _limited(spans: list[Span], limit: int | None) -> list[Span]:
    """Keep `limit` evenly spaced examples, since the first ones are often of one class."""
    sizes = [span.stop - span.start for span in spans]
    if limit is None or sum(sizes) <= limit:
        return spans
    places, kept, passed = evenly_spaced(sum(sizes), limit), [], 0
    for span, size in zip(spans, sizes, strict=True):
        own = (span.start + place - passed for place in places if 0 <= place - passed < size)
        kept += [Span(span.split, index, index + 1) for index in own]
        passed += size
    return kept


def evenly_spaced(count: int, limit: int | None) -> Sequence[int]:
    """Return the indices that `dataset.limit` keeps of `count` examples."""
    if limit is None or count <= limit:
        return range(count)
    return [index * count // limit for index in range(limit)]


def _span(catalog: NamedSplits, setting: str, term: str) -> Span:
    sliced = None if catalog.find(term) else _SLICE.fullmatch(term)
    name, first, last = sliced.groups() if sliced else (term, None, None)
    split = catalog.find(name)
    if split is None and "[" in name:
        raise UserError(
            f"{setting} is not a slice.\n"
            "Write it as 'train[:10%]', 'train[100:200]' or 'train[:20%]+train[40%:]'."
        )
    if split is None:
        raise NoSuchSplit(
            f"{setting}: {catalog.settings.name} has no split {name!r}.\n"
            f"Choose from: {catalog.choices()}."
        )
    size = catalog.size(split)
    bounds = [_position(first, size, 0), _position(last, size, size)]
    if any(abs(bound) > size for bound in bounds):
        raise UserError(
            f"{setting} reaches beyond {name}, which has {size} examples.\nChoose a smaller slice."
        )
    start, stop = (bound + size if bound < 0 else bound for bound in bounds)
    if start >= stop:
        raise UserError(
            f"{setting} is empty: {name} has {size} examples.\nChoose another split or slice."
        )
    return Span(split, start, stop)


def _position(bound: str | None, size: int, default: int) -> int:
    """Convert a slice's bound to an index. As in TFDS, a percentage rounds to the closest."""
    if bound is None:
        return default
    return round(float(bound[:-1]) * size / 100) if bound.endswith("%") else int(bound)
