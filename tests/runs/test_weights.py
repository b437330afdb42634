import json

import numpy as np
import pytest
import safetensors.numpy

from framework.config.network import Architecture, ModelSettings
from framework.errors import UserError
from framework.runs.weights import PortableWeights, check_arrays, read_weights, save_weights

LATER = {"format": 1, "architecture": {"drop_path": 0.1}}


@pytest.fixture
def weights():
    arrays = {"b": np.arange(6.0).reshape(2, 3).T, "a": np.ones(2, np.float32)}
    model = ModelSettings(_target_="not_installed.Encoder", name="${oc.env:HOME}", depth=3)
    return PortableWeights(arrays, Architecture(model, 32, 2), {"y": [1], "x": 2}, ("chat", "été"))


@pytest.fixture
def file(tmp_path, weights):
    save_weights(tmp_path / "weights.safetensors", weights)
    return tmp_path / "weights.safetensors"


def test_everything_comes_back_from_the_file_or_its_folder(file, weights):
    for read in (read_weights(file), read_weights(str(file.parent))):
        assert read.architecture == weights.architecture
        assert (read.preprocessing, read.classes) == (weights.preprocessing, weights.classes)
        assert read.arrays.keys() == weights.arrays.keys()
        for name, array in weights.arrays.items():
            np.testing.assert_array_equal(read.arrays[name], array, strict=True)


def test_equal_weights_give_equal_bytes(file, weights):
    before = file.read_bytes()
    weights.arrays = dict(reversed(weights.arrays.items()))
    weights.preprocessing = dict(reversed(weights.preprocessing.items()))
    save_weights(file, weights)
    assert file.read_bytes() == before
    assert list(file.parent.iterdir()) == [file]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"no weights at .*weights\.safetensors"):
        read_weights(tmp_path)


@pytest.mark.parametrize("kept", [0, 20, -1])
def test_a_cut_file_is_refused(file, kept):
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(UserError, match="is damaged"):
        read_weights(file)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (None, "not written by Tandem"),
        ({"tandem": "{"}, "is damaged"),
        ({"tandem": json.dumps({"format": 1})}, "is damaged"),
        ({"tandem": json.dumps({"format": 2})}, "format 2"),
        ({"tandem": json.dumps(LATER | {"kind": "vit"})}, "kind 'vit'.*\nUpgrade"),
        ({"tandem": json.dumps(LATER | {"kind": "encoder"})}, "setting 'drop_path'.*\nUpgrade"),
    ],
)
def test_a_foreign_or_newer_file_is_refused(file, metadata, message):
    safetensors.numpy.save_file({"a": np.ones(1)}, file, metadata)
    with pytest.raises(UserError, match=message):
        read_weights(file)


def test_a_setting_of_the_wrong_type_is_refused(file, weights):
    weights.architecture.model.width = "wide"
    save_weights(file, weights)
    with pytest.raises(UserError, match="width is 'wide'"):
        read_weights(file)


def test_a_later_versions_setting_or_choice_asks_for_an_upgrade(file):
    with safetensors.safe_open(file, "numpy") as opened:
        description = json.loads(opened.metadata()["tandem"])
    model = description["architecture"]["model"]
    for later, named in (({"experts": 0}, "model.experts"), ({"stem": "x"}, "model.stem=x")):
        description["architecture"]["model"] = model | later
        safetensors.numpy.save_file({"a": np.ones(1)}, file, {"tandem": json.dumps(description)})
        with pytest.raises(UserError, match=f"{named}.*\nUpgrade Tandem"):
            read_weights(file)


def test_each_kind_of_mismatch_is_named():
    arrays = {"fits": np.ones(2), "turned": np.ones((3, 2))}
    arrays |= {f"extra{index}": np.ones(1) for index in range(7)}
    with pytest.raises(UserError) as caught:
        check_arrays({"fits": (2,), "turned": (2, 3), "absent": (1,)}, arrays)
    assert str(caught.value).splitlines()[1:4] == [
        "Missing (1): absent",
        "Left over (7): extra0; extra1; extra2; extra3; extra4 and 2 more",
        "Of another shape (1): turned is [3, 2], not [2, 3]",
    ]
