import pytest

from tests.audit.checks import Checked, save, scene

pytestmark = pytest.mark.slow


def checked(root, heading, cells, *more):
    """The last image is a copy of the first."""
    for number in range(len(cells)):
        save(scene(number % (len(cells) - 1)), root / f"set/{number}.png")
    rows = (f"{number}.png,{cell}" for number, cell in enumerate(cells))
    (root / "set/labels.csv").write_text("\n".join([f"file,{heading}", *rows]))
    data = "dataset=folder", f"dataset.path={root / 'set'}", f"data_dir={root / 'data'}"
    return Checked(root / "out", *data, "image_size=32", *more)


def test_each_label_is_counted(tmp_path):
    cells = [f"{n % 2},{n == 1:d},0" for n in range(30)]
    found = checked(
        tmp_path, "a,b,c", cells, "dataset.label_key=[a,b,c]", "dataset.eval_split=none"
    )
    assert found.cases("rare_label") == {"b": "1 images with it, 29 without"}
    assert [*found.cases("constant_target")] == ["c"]
    assert "no label" in "".join(found.cases("conflict").values())
    assert "50.0%" in found.page


def test_a_number_far_from_the_others_is_found(tmp_path):
    found = checked(tmp_path, "depth", [9999 if n == 7 else n / 2 for n in range(40)])
    assert [*found.cases("outlier")] == ["7.png"]
    assert {"conflict", "baseline"} <= found.kinds


def test_a_doubt_about_the_target_is_a_problem_and_no_end(tmp_path):
    found = checked(tmp_path, "labels", ["scab", "rust", "scab rust", "scab"])
    assert found.record["problems"] == 1
    assert "task.target=multilabel" in "".join(found.cases("reading").values())
