"""Prints docs/reference/settings.md, from the schemas, their comments and the files in conf/."""

import ast
import dataclasses
import inspect
import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from typing import Any, get_args, get_type_hints

from omegaconf import MISSING

from framework.augment import operations
from framework.augment.views import Views
from framework.cli.registry import CONF_DIR, GROUPS, SCHEMAS, group_of
from framework.config.bounds import OneOf, Range
from framework.config.dataset import MixedCorpus

_INTRODUCTION = """\
# Settings

`make docs` generates this page from the schemas and from `conf/`. A default here is the schema's.
Presets and choices replace many, and `--cfg job` prints what a command will run with.
"""
_PARTS = {
    None: "Recipes and commands",
    "dataset": "Datasets",
    "model": "Models",
    "task": "Tasks",
    "optimizer": "Optimisers",
}
_LIMITS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def page() -> str:
    return "\n\n".join([_INTRODUCTION.strip(), *_schemas(), *_operations(), *_choices()]) + "\n"


def _schemas() -> Iterator[str]:
    """Describe each dataclass once, with the fields that it declares itself."""
    listed = (schema for own in SCHEMAS.values() for schema in own)
    bases = [base for schema in listed for base in _lineage(schema)]
    nested: set[type] = set()
    for group, title in _PARTS.items():
        yield f"## {title}"
        for schema in dict.fromkeys(x for x in bases if group_of(x) == group):
            yield from _sections(schema, f"{group}." if group else "", nested)
        if group == "dataset":
            yield from _sections(MixedCorpus, "dataset.mix.NAME.", nested)


def _lineage(schema: type) -> list[type]:
    return [base for base in schema.__mro__[::-1] if dataclasses.is_dataclass(base)]


def _sections(schema: type, prefix: str, seen: set[type]) -> Iterator[str]:
    """A docstring's first line is the heading."""
    hints, inner = get_type_hints(schema), dict[type, str]()
    for name in _comments(schema):
        if dataclasses.is_dataclass(hints[name]) and not group_of(hints[name]):
            inner |= dict.fromkeys(_lineage(hints[name]), name)
    heading, _, text = inspect.cleandoc(schema.__doc__ or "").partition("\n\n")
    if table := _table(schema, prefix):
        yield from filter(None, [f"### {heading.rstrip('.')}", text, table])
    for own, name in inner.items():
        if own not in seen:
            seen.add(own)
            yield from _sections(own, f"{prefix}{name}.", seen)


def _operations() -> Iterator[str]:
    yield "## Operations"
    yield "Each is a `_target_` in `framework.augment.operations`."
    classes = [x for x in vars(operations).values() if isinstance(x, type)]
    for each in classes:
        yield from (f"### {each.__name__}", inspect.cleandoc(each.__doc__ or ""))
        yield from filter(None, [_table(each, "", inherited=True)])
    yield from ("### An entry of `augmentation.views`", _table(Views, ""))


def _choices() -> Iterator[str]:
    yield "## Choices"
    for group in GROUPS:
        if paths := sorted(CONF_DIR.glob(f"{group}/*.yaml")):
            rows = [[f"`{path.stem}`", _header(path.read_text("utf-8"))] for path in paths]
            yield from (f"### `{group}=`", _rows(["Choice", "Is"], rows))


def _header(yaml: str) -> str:
    lines = takewhile(lambda line: line.startswith("#"), yaml.splitlines())
    kept = (x.removeprefix("# ") for x in lines if not re.match("# (@package|python -m|  )", x))
    return " ".join(kept)


def _table(schema: Any, prefix: str, inherited: bool = False) -> str:
    hints, comments = get_type_hints(schema, include_extras=True), dict[str, str]()
    for owner in _lineage(schema):
        comments |= {key: text for key, text in _comments(owner).items() if text}
    rows = []
    for field in dataclasses.fields(schema):
        is_group = any(map(dataclasses.is_dataclass, (hint := hints[field.name], *get_args(hint))))
        if (inherited or field.name in _comments(schema)) and not is_group:
            text = _sentence(comments.get(field.name, ""), _allowed(hint))
            rows.append([f"`{prefix}{field.name}`", _default(field), _allowed(hint), text])
    width = 4 if any(row[3] for row in rows) else 3
    header = ["Setting", "Default", "Values", "Meaning"][:width]
    return _rows(header, [row[:width] for row in rows]) if rows else ""


def _sentence(comment: str, values: str) -> str:
    """Capitalise a comment, unless it begins with a value or a name."""
    first = re.match(r"[a-z]+(?= |, |$)", comment)
    is_word = first and f"`{first[0]}`" not in f"{values} `true` `false` `null`"
    return (comment[0].upper() + comment[1:] if is_word else comment).removesuffix(".")


def _rows(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


@cache
def _comments(schema: type) -> dict[str, str]:
    """Return the comment above or behind each field that the class itself declares."""
    source = inspect.getsource(schema)
    lines, (definition,) = source.splitlines(), ast.parse(source).body
    found, names = {}, {field.name for field in dataclasses.fields(schema)}
    for node in getattr(definition, "body", ()):
        if isinstance(node, ast.AnnAssign) and (name := ast.unparse(node.target)) in names:
            above = takewhile(lambda x: x.strip().startswith("#"), lines[node.lineno - 2 :: -1])
            behind = lines[(node.end_lineno or 0) - 1][node.end_col_offset :]
            parts = (x.rpartition("# ")[2] for x in (*reversed([*above]), behind))
            found[name] = " ".join(x for x in parts if x and not x.startswith("type: ignore"))
    return found


def _default(field: dataclasses.Field[Any]) -> str:
    value = field.default_factory() if callable(field.default_factory) else field.default
    if value is dataclasses.MISSING or value == MISSING:
        return ""
    if isinstance(value, float):
        return f"{value:.4g}"
    return f"`{value if value and isinstance(value, str) else json.dumps(value)}`"


def _allowed(hint: Any) -> str:
    if isinstance(hint, OneOf):
        return ", ".join(f"`{choice}`" for choice in hint.choices)
    if isinstance(hint, Range):
        return ", ".join(f"{_LIMITS[name]} {limit:,.10g}" for name, limit in hint.limits.items())
    return next(filter(None, map(_allowed, get_args(hint))), "")


if __name__ == "__main__":
    print(page(), end="")
