"""The functions of `framework` that need no training."""

import sys

import numpy as np
import pytest

import framework
from framework.config.network import Architecture, ModelSettings
from framework.runs.weights import PortableWeights, save_weights
from tests.launching import TINY, run

SETTINGS = framework.compose("simclr", [*TINY, "steps=10"])


def test_batches_run_to_the_last_step_and_start_anywhere():
    whole = list(framework.batches(SETTINGS))
    assert len(whole) == 10
    assert whole[0].keys() == {"image", "label", "id", "mask"}
    assert (whole[0]["image"].shape, whole[0]["image"].dtype) == ((12, 2, 12, 12, 3), np.float32)
    assert sorted(np.concatenate([batch["id"] for batch in whole])[:100]) == list(range(100))
    for batch, expected in zip(framework.batches(SETTINGS, start_step=7), whole[7:], strict=True):
        np.testing.assert_array_equal(batch["image"], expected["image"])


def test_the_evaluation_split_is_one_ordered_pass():
    batches = list(framework.batches(SETTINGS, split="eval"))
    assert batches[0]["image"].shape == (12, 12, 12, 3)
    assert [i for batch in batches for i in batch["id"][batch["mask"]]] == list(range(20))
    with pytest.raises(framework.UserError, match="train, eval"):
        framework.batches(SETTINGS, split="test")


@pytest.mark.slow
def test_batches_import_no_engine(tmp_path):
    script = (
        "import sys, framework; next(framework.batches(framework.compose('simclr')));"
        "print(sorted({'torch', 'tensorflow'} & set(sys.modules)))"
    )
    assert run(cwd=tmp_path, command=(sys.executable, "-c", script)).stdout == "[]\n"


def test_loading_runs_no_code_that_the_file_names(tmp_path):
    model = ModelSettings(_target_="os.system", name="x", depth=10)
    save_weights(tmp_path / "w", PortableWeights({}, Architecture(model, 8, 0), {}, ()))
    with pytest.raises(framework.UserError, match="trust_code=True"):
        framework.load(tmp_path / "w")


@pytest.mark.parametrize("function", [framework.run, framework.batches])
def test_a_command_is_no_run(function):
    with pytest.raises(framework.UserError, match="a recipe that trains nothing"):
        function(framework.compose("report"))
