import hashlib
import io
import zipfile
from pathlib import Path

import numpy as np
import pytest

import framework
from framework.data.domains import open_domains, open_held_out
from framework.data.sources import unpaired
from framework.errors import UserError
from framework.training.job import prepare
from tests.data.sources.server import serving
from tests.unpaired import noise, on_folder, save, write_folders


def opened(settings, how=open_domains):
    return how(settings.dataset, Path(settings.data_dir))


def sizes(domains):
    return [len(source) for split in (domains.train, domains.eval) for source in split.values()]


@pytest.mark.slow
@pytest.mark.parametrize("spelling", ["{}{}", "{}/{}", "{}_{}"])
def test_split_folders(tmp_path, spelling):
    names = [spelling.format(split, domain) for split in ("train", "test") for domain in "AB"]
    write_folders(tmp_path, dict(zip(names, (5, 4, 3, 2), strict=True)))
    domains = opened(on_folder(tmp_path))
    assert (sizes(domains), domains.eval_name) == ([5, 4, 3, 2], "test")
    chosen = ("dataset.train_split='train[:2]'", f"dataset.eval_split={tmp_path / 'train'}")
    assert sizes(opened(on_folder(tmp_path, *chosen))) == [2, 2, 3, 2]


def test_any_two_folders_get_a_hold_out(tmp_path):
    write_folders(tmp_path, {"day/city": 20, "day/coast": 20, "night": 30})
    paths = (f"dataset.a_path={tmp_path / 'day'}", f"dataset.b_path={tmp_path / 'night'}")
    domains = opened(on_folder(None, *paths, "dataset.holdout=0.3"))
    assert "hold-out" in domains.eval_name
    for domain, count in (("a", 40), ("b", 30)):
        train, held = ({f.path for f in x[domain].files} for x in (domains.train, domains.eval))
        assert held
        assert len(train) + len(held) == len(train | held) == count


def test_aligned_images_pair_up_by_name_whatever_their_format(tmp_path):
    write_folders(tmp_path, {"trainA": 30}, ".jpg")
    write_folders(tmp_path, {"trainB": 30})
    settings = on_folder(tmp_path, "dataset.aligned=true", "dataset.holdout=0.4")
    a, b = ([Path(f.path).stem for f in each.files] for each in opened(settings).eval.values())
    assert a == b
    for path in (tmp_path / "trainB").glob("1?.png"):
        path.unlink()
    with pytest.raises(UserError, match=r"dataset\.aligned=true .* 1\d"):
        opened(settings)


def test_one_colour_image_makes_a_domain_colour(tmp_path):
    write_folders(tmp_path, {"trainA": 100, "trainB": 100}, channels=1)
    settings = on_folder(tmp_path, "dataset.eval_split=none")
    save(Path(opened(settings).train["b"].files[1].path), noise(0))  # between two sampled ones
    assert [opened(settings).channels(domain) for domain in "ab"] == [1, 3]


def test_scoring_needs_no_training_folders(tmp_path):
    settings = on_folder(write_folders(tmp_path, {"testA": 3, "testB": 2}))
    assert sizes(opened(settings, open_held_out)) == [3, 2]


class Shades:
    def __init__(self, domain):
        self.shade = {"a": 0, "b": 255}[domain]

    def __len__(self):
        return 3

    def __getitem__(self, index):
        return np.full((8, 8, 3), self.shade, np.uint8)


def test_a_users_class_is_built_for_each_domain():
    batch = next(framework.batches(on_folder(None, f"dataset._target_={__name__}.Shades")))
    assert (batch["a"].max(), batch["b"].min()) == pytest.approx((-1, 1), abs=1e-5)


def test_a_published_set_is_downloaded_once_and_stays_in_its_folder(tmp_path, monkeypatch):
    images = write_folders(tmp_path / "made", {"trainA": 3, "trainB": 2, "testA": 1, "testB": 1})
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path in images.glob("*/*"):
            archive.write(path, f"horse2zebra/{path.relative_to(images)}")
        archive.writestr("horse2zebra/trainA/../../../outside.png", b"x")
    digest = hashlib.sha256(content.getvalue()).hexdigest()
    monkeypatch.setitem(unpaired._CHECKSUMS, "horse2zebra", digest)
    settings = framework.compose("cyclegan", ["dataset=horse2zebra", f"data_dir={tmp_path / 'd'}"])
    with serving({"horse2zebra.zip": content.getvalue()}) as (address, requested):
        monkeypatch.setattr(unpaired, "_ARCHIVES", address)
        assert sizes(opened(settings)) == sizes(opened(settings)) == [3, 2, 1, 1]
    assert requested == ["horse2zebra.zip"]
    assert not list(tmp_path.rglob("outside.png"))

    (tmp_path / "apple2orange.zip").write_bytes(b"cut short")
    with pytest.raises(UserError, match=r"apple2orange\.zip"):
        opened(framework.compose("cyclegan", ["dataset=apple2orange", f"data_dir={tmp_path}"]))


def test_the_embedded_domains_share_no_training_digit_and_have_a_known_answer():
    domains = opened(framework.compose("cyclegan"))

    def painted(plain):
        return np.rint([10, 30, 130] + plain / 255 * [245, 170, -110]).astype(np.uint8)

    np.testing.assert_array_equal(painted(domains.eval["a"].images), domains.eval["b"].images)
    parts = painted(domains.train["a"].images), domains.train["b"].images, domains.eval["b"].images
    assert len({image.tobytes() for part in parts for image in part}) == 1797


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["dataset.path=null"], "dataset.path"),
        (["dataset.path={root}/trainA"], "trainA .*trainA"),
        (["dataset.a_path={root}"], "dataset.a_path .*dataset.b_path"),
        (
            ["dataset.path=null", "dataset.a_path={root}", "dataset.b_path=nowhere"],
            "dataset.b_path.*nowhere",
        ),
        (["dataset.eval_split=empty"], "emptyA"),
        (["dataset.eval_split=other"], "dataset.eval_split=other"),
        (["dataset.a_channels=4"], "dataset.a_channels=4"),
        (["dataset.a_channels=1", "task.identity_weight=5"], "identity_weight.* 1 channel"),
        (["dataset.streaming=true"], "dataset.streaming"),
        (["image_width=9"], "image_width=9.*\n.*multiple of 2"),
        (["model.discriminator_layers=3"], "image_size=8.*\n.*at least 24"),
        (["accumulate=2"], "accumulate=2"),
        (["task.adversarial=hinge"], "hinge_v1, hinge_v2"),
        (["augmentation=cifar"], "augmentation.train"),
        (["loader=resident"], "loader=resident"),
        (["dataset=folder"], "dataset=folder"),
    ],
)
def test_mistakes(tmp_path, overrides, message):
    write_folders(tmp_path, {"trainA": 1, "trainB": 1})
    (tmp_path / "emptyA").mkdir()
    with pytest.raises(UserError, match=message):
        prepare(on_folder(tmp_path, *(each.format(root=tmp_path) for each in overrides)))
