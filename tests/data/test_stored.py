"""Packs and fingerprints as each format's release wrote them."""

import json

import pytest

from framework.data import format1
from framework.data.former_holdout import former_rule
from framework.data.packs import checking
from framework.data.packs.layout import read_pack
from framework.errors import UserError
from tests.data.edits import edit_last_pixel, overwrite, settle
from tests.data.stored import COUNT, STORED, bitmap, sources, with_pack, write_sets
from tests.data.test_packs import assert_same_examples

pytestmark = pytest.mark.slow

NAMES = ["folder", "broken", "unpaired", "tfds", "own"]


@pytest.fixture
def sets(tmp_path):
    return write_sets(tmp_path)


def fingerprints(version):
    return json.loads((STORED / f"format{version}/fingerprints.json").read_text())


@pytest.mark.parametrize("name", NAMES)
def test_the_fingerprints_of_format_1_can_be_computed_again(name, sets, tmp_path):
    for key, more in ((name, []), (f"{name}, packed", [with_pack(name, 1)])):
        with former_rule():
            found = sources([*sets[name], *more], tmp_path)
        assert list(map(format1.fingerprint, found)) == fingerprints(1)[key]


@pytest.mark.parametrize("name", NAMES)
def test_the_fingerprints_that_runs_store_stay_the_same(name, sets, tmp_path):
    for key, more in ((name, []), (f"{name}, packed", [with_pack(name, 2)])):
        found = sources([*sets[name], *more], tmp_path)
        assert [source.fingerprint for source in found] == fingerprints(2)[key]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", ["folder", "unpaired", "tfds", "own"])
def test_a_pack_serves_the_splits_of_today(name, version, sets, tmp_path):
    assert read_pack(STORED / f"format{version}/{name}.pack").format == version
    plain = sources(sets[name], tmp_path)
    packed = sources([*sets[name], with_pack(name, version)], tmp_path)
    for ours, theirs in zip(packed, plain, strict=True):
        assert_same_examples(ours, theirs)
        assert ours.fingerprint == theirs.fingerprint


@pytest.mark.parametrize("version", [1, 2])
def test_a_pack_is_refused_for_one_edited_pixel_in_any_file(version, sets, tmp_path):
    for file in sorted((tmp_path / "photos").rglob("*.bmp"))[::3]:
        original = file.read_bytes()
        edit_last_pixel(file)
        with pytest.raises(UserError, match=f"folder.pack.*{file}"):
            sources([*sets["folder"], with_pack("folder", version)], tmp_path)
        file.write_bytes(original)


@pytest.mark.parametrize("version", [1, 2])
def test_a_pack_is_refused_for_an_edited_record_or_example(version, sets, tmp_path):
    shard = next((tmp_path / "shards").glob("*00001-of*"))
    overwrite(shard, shard.read_bytes().replace(bitmap(4), bitmap(99)))
    with pytest.raises(UserError, match=r"tfds\.pack.*example [34]\b"):
        sources([*sets["tfds"], with_pack("tfds", version)], tmp_path)
    with pytest.raises(UserError, match=r"own\.pack.*example 5\b"):
        sources([*sets["own"], with_pack("own", version), "+dataset.options.edited=5"], tmp_path)


def test_a_pack_of_format_1_is_compared_in_full_only_once_for_the_same_data(
    sets, tmp_path, monkeypatch
):
    compared, capped = [], checking.capped
    monkeypatch.setattr(checking, "capped", lambda *given: compared.append(1) or capped(*given))
    overrides = [*sets["tfds"], with_pack("tfds", 1)]
    settle()
    sources(overrides, tmp_path)
    first = len(compared)
    sources(overrides, tmp_path)
    assert first - (len(compared) - first) == COUNT
