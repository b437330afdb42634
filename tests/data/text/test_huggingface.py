import datasets
import pytest

from framework import compose
from framework.data.text.splits import open_corpora, open_problem
from framework.errors import UserError
from tests.data.sources.sharded_sets import write_parquet

EN = [f"The dog sees {number} cats." for number in range(20)]
DE = [f"Der Hund sieht {number} Katzen." for number in range(20)]


def translations(en=EN, de=DE):
    rows = [{"en": english, "de": german} for english, german in zip(en, de, strict=True)]
    table = datasets.Dataset.from_dict({"id": range(len(rows)), "translation": rows})
    return table.cast_column("translation", datasets.Translation(["de", "en"]))


def problem_of(folder, splits, *keys):
    for split, table in splits.items():
        write_parquet(folder / "set", split, table)
    given = ["dataset=huggingface", f"dataset.path='{folder}/set'", *(f"dataset.{x}" for x in keys)]
    return open_problem(compose("seq2seq", given).dataset, folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "keys"),
    [
        (translations(), ["source=en", "target=de"]),
        (translations(), ["target=de"]),
        (datasets.Dataset.from_dict({"id": range(20), "english": EN, "german": DE}), []),
        (datasets.Dataset.from_dict({"b": DE, "tags": [[1]] * 20, "a": EN}), ["source=a"]),
    ],
)
def test_pairs_are_read_in_their_direction(tmp_path, table, keys):
    splits = {"train": table.select(range(15)), "validation": table.select(range(15, 20))}
    train, held = open_corpora(problem_of(tmp_path, splits, *keys))
    assert (train.inputs + held.corpus.inputs, train.targets + held.corpus.targets) == (EN, DE)


def test_a_translation_has_no_direction_of_its_own(tmp_path):
    with pytest.raises(UserError, match=r"dataset\.source and dataset\.target.*de, en"):
        problem_of(tmp_path, {"train": translations()})


def test_rows_and_a_test_split_without_targets_are_left_out(tmp_path):
    splits = {"train": translations(EN, [None, *DE[1:]]), "test": translations(["Hi."], [""])}
    train, held = open_corpora(problem := problem_of(tmp_path, splits, "source=en"))
    assert "hold-out" in held.name
    assert sorted(train.targets + held.corpus.targets) == sorted(DE[1:])
    assert "test has no targets" in str(problem.understood())
    assert "1 row(s)" in str(problem.understood())


def test_a_group_stays_on_one_side(tmp_path):
    table = translations().add_column("speaker_id", [number // 5 for number in range(20)])
    _, held = open_corpora(problem_of(tmp_path, {"train": table}, "source=en", "holdout=0.25"))
    assert held.corpus.inputs in [EN[start : start + 5] for start in range(0, 20, 5)]
