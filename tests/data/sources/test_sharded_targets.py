import datasets
import numpy as np
import pytest

from framework.data.targets import targets_of
from tests.data.sources.layouts import open_set
from tests.data.sources.sharded_sets import examples, table_of, write_tar

ROWS = examples(3)
FIELDS = {
    "ids": [[0, 2], [], [1]],
    "names": [["cat", "eel"], [], ["dog"]],
    "hot": [[1, 0, 1], [0, 0, 0], [0, 1, 0]],
    "a": [True, False, True],
    "b": [1, 0, None],
    "score": [1.125, -1.0, 0.5],
    "point": [[0.5, 1.0], [2.0, 3.0], [-1.0, 0.0]],
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("sets")
    ids = datasets.List(datasets.ClassLabel(names=["cat", "dog", "eel"]))
    table_of(ROWS, **FIELDS).cast_column("ids", ids).save_to_disk(root / "huggingface")
    records = [{key: column[n] for key, column in FIELDS.items()} for n in range(3)]
    samples = [{"jpg": row[1], "json": x} for row, x in zip(ROWS, records, strict=True)]
    write_tar(root / "webdataset/0.tar", samples)
    (root / "webdataset/classnames.txt").write_text("cat\ndog\neel")
    return root


@pytest.mark.parametrize("form", ["huggingface", "webdataset"])
@pytest.mark.parametrize(
    ("key", "kind", "expected"),
    [
        *((key, "multilabel", FIELDS["hot"]) for key in ("ids", "names", "hot")),
        (["a", "b"], "multilabel", [[1, 1], [0, 0], [1, np.nan]]),
        ("score", "number", [[1.125], [-1], [0.5]]),
        (["b", "score"], "number", [[1, 1.125], [0, -1], [np.nan, 0.5]]),
        ("point", "number", FIELDS["point"]),
    ],
)
def test_fields_give_labels_or_numbers(form, key, kind, expected, root):
    splits = open_set(form, root / "data", root / form, label_key=key, eval_split="none")
    images = [splits.train.read(row) for row in range(3)]
    rows = [images.index(data) for _, data, _ in ROWS]
    assert splits.target == kind
    np.testing.assert_array_equal(targets_of(splits.train)[rows], expected)
    assert key not in ("ids", "names") or splits.train.classes == ("cat", "dog", "eel")
