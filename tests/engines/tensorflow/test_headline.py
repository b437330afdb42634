"""`python -m recipes.simclr hardware=tpu dataset=imagenet`, as near as CPUs on loopback can get."""

import io
import sys

import pytest
import tensorflow as tf
import yaml
from PIL import Image

from tests.cloud import google_vm
from tests.launching import assert_same_bits, folder_of, result, run, series
from tests.tfds_fixtures import VERSION, prepare_photos, write_crops

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

# Two CPUs, with what hardware=tpu would choose.
HARDWARE = (
    *("hardware=cpu", "hardware.devices=2"),
    *("engine=tensorflow", "precision=bfloat16", "dataset.streaming=true"),
)
SIZES = (
    *("batch_size=16", "accumulate=2", "image_size=20", "steps=4"),
    *("model.depth=10", "model.width=0.0625"),
)


@pytest.fixture(scope="module")
def imagenet(tmp_path_factory):
    """Return a TFDS data dir with 40 training and 10 validation photos, in 4 shards each."""
    photos = write_crops(tmp_path_factory.mktemp("photos"), 25)
    target = tmp_path_factory.mktemp("tfds")
    prepare_photos(photos, target, "tfrecord", 4, "imagenet2012", cmyk=True)
    return target


def test_one_validation_record_is_cmyk(imagenet):
    shards = [str(path) for path in imagenet.rglob("*-validation.tfrecord-*")]
    examples = map(tf.train.Example.FromString, tf.data.TFRecordDataset(shards).as_numpy_iterator())
    images = (example.features.feature["image"].bytes_list.value[0] for example in examples)
    assert sorted(Image.open(io.BytesIO(data)).mode for data in images) == ["CMYK"] + ["RGB"] * 9


@pytest.mark.exhaustive
def test_it_trains_evaluates_pauses_and_resumes_without_the_network(imagenet, tmp_path):
    command = ("dataset=imagenet", f"dataset.path={imagenet}", *HARDWARE, *SIZES)
    for name in ("unbroken", "resumed"):
        (tmp_path / name).mkdir()
    with google_vm(tmp_path, imagenet) as vm:
        unbroken = run(*command, cwd=tmp_path / "unbroken", env=vm.env)
    assert not vm.requests and not vm.refused.exists()
    unbroken = folder_of(unbroken)
    config = yaml.safe_load((unbroken / "config.yaml").read_text())
    assert (config["accumulate"], config["loader"]["name"]) == (2, "graph")
    assert (result(unbroken)["status"], result(unbroken)["step"]) == ("finished", 4)
    assert series(unbroken, "eval/count")[4] == 10

    options = {"cwd": tmp_path / "resumed", "warm": "tensorflow"}
    paused = folder_of(run(*command, "stop_after=2", **options))
    assert (result(paused)["status"], result(paused)["step"]) == ("paused", 2)
    assert folder_of(run(*command, **options)) == paused
    assert_same_bits(paused, unbroken)


OPEN_A_BUCKET = f"""
import framework

path = "dataset.path=gs://private/imagenet2012/{VERSION}"
print(*framework.classes(framework.compose("simclr", ["dataset=imagenet", path, "batch_size=8"])))
"""


@pytest.mark.parametrize("forbidden", [False, True], ids=["token", "no-token"])
def test_a_private_bucket_is_opened_with_the_vms_token(imagenet, tmp_path, forbidden):
    pytest.importorskip("gcsfs", reason="the tpu extra brings it: make test-tf219")
    with google_vm(tmp_path, imagenet) as vm:
        env = vm.env | ({"NO_GCE_CHECK": "true"} if forbidden else {})
        command = (sys.executable, "-c", OPEN_A_BUCKET)
        done = run(command=command, cwd=tmp_path, env=env, status=int(forbidden))
    assert done.stdout.split() == ([] if forbidden else ["china", "flower"])
    assert ("gs://private" in done.stderr) == forbidden
    assert any("/token" in request for request in vm.requests) != forbidden
    of_shards = [request for request in vm.requests if ".tfrecord-" in request]
    assert bool(of_shards) != forbidden
    assert not any("alt=media" in request for request in of_shards)  # their checksums are enough
