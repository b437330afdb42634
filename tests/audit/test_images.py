import io
import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

import framework
from framework.audit.copies import group_copies
from framework.audit.inspection import inspect
from framework.cli.check_recipe import recipe_for
from framework.workloads.inference.inputs import image_files
from tests import launching as commands
from tests.audit.checks import Checked, save, scene
from tests.imports import telling_imports

pytestmark = pytest.mark.slow

HOSTILE = "<script>=1"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """With one of every flaw."""
    root = tmp_path_factory.mktemp("photos")
    layout = {"train/cat": 24, "train/dog": 6, f"train/{HOSTILE}": 1, "val/cat": 3, "val/dog": 2}
    seeds = iter(range(100))
    for place, count in layout.items():
        for seed in (next(seeds) for _ in range(count)):
            save(scene(seed), root / place / f"{seed}.png")
    cat = root / "train/cat"
    save(scene(0), cat / "twin.bmp")
    save(scene(1), root / "train/dog/both.png")
    save(scene(2), root / "val/cat/leak.tif")
    save(scene(3), root / "test/cat/late.png")
    save(scene(4).resize((128, 96)), root / "val/cat/larger.jpg", quality=70)
    save(scene(90).convert("CMYK"), cat / "print.jpg")
    save(Image.fromarray(np.asarray(scene(91))[..., 0].astype(np.uint16) << 8), cat / "deep.png")
    save(Image.new("RGB", (40, 40), "red"), cat / "plain.png")
    save(scene(92, (200, 6)), cat / "strip.png")
    save(scene(93), root / "train/loose.png")
    whole = io.BytesIO()
    scene(94, (300, 200)).save(whole, "JPEG")
    (cat / "cut.jpg").write_bytes(whole.getvalue()[:2000])
    (root / "val/dog/text.png").write_text("no picture")
    (cat / "empty.jpg").touch()
    (cat / "link.jpg").symlink_to("nowhere")
    (cat / "camera.DNG").write_bytes(b"x")
    (cat / "notes.txt").write_bytes(b"x")
    return root


@pytest.fixture(scope="module")
def checked(photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    return Checked(out, "dataset=folder", f"dataset.path={photos}", "image_size=32")


def test_every_unreadable_file_is_named(checked, photos):
    assert checked.cases("unreadable").keys() == {"cut.jpg", "text.png", "empty.jpg", "link.jpg"}
    assert checked.cases("unsupported").keys() == {"camera.DNG"}
    assert checked.cases("other_file").keys() == {"notes.txt"}
    assert "loose.png" in checked.cases("reading")[""]
    with pytest.raises(
        framework.UserError, match=r"(cut|empty|link)\.jpg|text\.png"
    ):  # a run is still stopped
        image_files(photos)


def test_copies_are_found_whatever_their_name_and_format(checked):
    def pairs(kind):
        found = checked.cases(kind).items()
        return {frozenset([name, re.search(r"\w+\.\w+(?=,|$)", why)[0]]) for name, why in found}

    assert pairs("duplicate") == {frozenset(["0.png", "twin.bmp"])}
    assert pairs("conflict") == {frozenset(["1.png", "both.png"])}
    assert pairs("leak") == {frozenset(["2.png", "leak.tif"]), frozenset(["3.png", "late.png"])}
    assert pairs("near_leak") == {frozenset(["4.png", "larger.jpg"])}
    assert "near_duplicate" not in checked.kinds and checked.record["problems"] == 3


def test_counts_classes_sizes_and_modes(checked):
    assert checked.record["counts"] == {"training": 38, "evaluation": 8, "test": 1}
    rows = [re.findall(r">([^<\n]+)</td>", row) for row in checked.page.split("<tr>")]
    assert ["cat", "29", "5", "1", "78.4%"] in rows
    assert ["training", "38", "40 / 64 / 200", "6 / 48 / 48"] in rows
    assert ["JPEG CMYK", "1", "0", "0"] in rows and ["PNG grey 16-bit", "1", "0", "0"] in rows
    assert checked.cases("rare_class").keys() == checked.cases("unscored_class").keys() == {HOSTILE}
    assert checked.cases("blank") == {"plain.png": "40 x 40 px"}
    assert checked.cases("narrow").keys() == checked.cases("small").keys() == {"strip.png"}
    assert "Always answering cat would score 71.4%" in checked.page
    assert HOSTILE not in checked.page


def test_the_sheet_shows_what_the_policy_makes(tmp_path):
    """Halves in two colours, stored on their side with an EXIF tag, and always flipped."""
    upright = Image.new("RGB", (32, 32), "red")
    upright.paste("blue", (16, 0, 32, 32))
    tags = Image.Exif()
    tags[0x0112] = 6
    save(upright.rotate(90), tmp_path / "in/only.png", exif=tags)
    flip = "augmentation.train=[{_target_:framework.augment.operations.Flip,probability:1}]"
    data = "dataset=folder", f"dataset.path={tmp_path}/in", "image_size=32"
    checked = Checked(tmp_path / "out", *data, "augmentation=none", flip)
    with Image.open(checked.folder / "contact_sheet.png") as sheet:
        assert [sheet.getpixel((x, 50)) for x in (30, 90)] == [(0, 0, 255), (255, 0, 0)]
    with Image.open(checked.folder / "views.png") as sheet:
        lefts = [sheet.getpixel((30 + 99 * place, 50)) for place in range(3)]
    assert lefts == [(255, 0, 0), (255, 0, 0), (0, 0, 255)]  # stored, evaluation, training
    assert checked.record["recipe"] == "simclr" and "PNG RGB turned by EXIF" in checked.page


def test_a_folder_of_nothing_readable(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.jpg").write_text("x")
    checked = Checked(tmp_path / "out", "dataset=folder", f"dataset.path={tmp_path}/in")
    assert checked.kinds == {"unreadable"}


def test_two_domains(tmp_path):
    for number, place in enumerate(("trainA", "trainB", "testA", "testB")):
        for seed in range(3 * number, 3 * number + 3):
            image = scene(seed).convert("L" if place.endswith("B") else "RGB")
            save(image, tmp_path / "in" / place / f"{seed}.png")
    shutil.copy(tmp_path / "in/trainB/3.png", tmp_path / "in/testB/again.png")
    (tmp_path / "in/trainB/bad.png").write_text("x")
    data = "dataset=unpaired", f"dataset.path={tmp_path}/in"
    checked = Checked(tmp_path / "out", *data, "image_size=32", "augmentation=none")
    assert list(checked.record["counts"].values()) == [3, 4, 3, 4]
    assert (*checked.cases("leak"), *checked.cases("unreadable")) == ("again.png", "bad.png")
    for domain, is_grey in (("a", False), ("b", True)):
        with Image.open(checked.folder / f"contact_sheet_{domain}.png") as sheet:
            assert (np.ptp(np.asarray(sheet)[12:100], axis=2).max() == 0) == is_grey


@pytest.mark.parametrize(
    ("overrides", "recipe"),
    [
        (["task.temperature=0.2"], "simclr"),
        (["dataset=cifar10", "recipe=simclr"], "simclr"),
        (["dataset=unpaired", "image_size=oops"], "cyclegan"),
        (["dataset=reverse"], "seq2seq"),
    ],
)
def test_the_recipe_follows_the_settings(overrides, recipe):
    assert recipe_for(overrides) == recipe


def test_the_command_needs_no_engine(tmp_path):
    options = {"cwd": tmp_path, "command": telling_imports("check")}
    done = commands.run("dataset=digits", **options)
    record = json.loads((commands.folder_of(done) / "check.json").read_text())
    assert record["counts"] == {"training": 1438, "evaluation": 359}
    assert "Found no problems and no warnings" in done.stdout and done.stderr == ""
    assert "Use one of classify" in commands.run("recipe=report", status=2, **options).stderr


def test_most_near_copies_of_real_photos_are_found_and_nothing_else(real_photos, tmp_path):
    paths = sorted(real_photos.rglob("*.jpg"))
    for number, path in enumerate(paths):
        (tmp_path / f"{number:03d}a.jpg").symlink_to(path)
        with Image.open(path) as image:
            half = image.convert("RGB").resize((image.width // 2, image.height // 2))
            half.save(tmp_path / f"{number:03d}b.jpg", quality=60)
    groups = group_copies(inspect("all", image_files(tmp_path), threads=1).facts).alike
    originals, copies = groups[0::2], groups[1::2]
    assert len(set(originals)) == len(set(copies)) == len(paths) == 40
    assert (originals == copies).mean() > 0.95


def test_only_the_datasets_own_test_folder_is_read_and_a_kept_sheet_stays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(4):
        save(scene(seed), tmp_path / f"flat/{seed}.png")
    save(scene(0), tmp_path / "test/fixture.png")
    given = "dataset=folder", "dataset.path=flat", "image_size=16"
    first = Checked(tmp_path / "out", *given)
    assert first.record["counts"] == {"training": 4} and "leak" not in first.kinds
    kept = (first.folder / "contact_sheet.png").rename(first.folder / "contact_sheet_before.png")
    Checked(tmp_path / "out", *given)
    assert kept.is_file()


def test_a_test_split_that_cannot_be_opened_is_a_problem(tmp_path):
    for seed, place in enumerate(["train/cat", "train/dog", "val/cat", "test/emu"]):
        save(scene(seed), tmp_path / "set" / place / "a.png")
    checked = Checked(tmp_path / "out", "dataset=folder", f"dataset.path={tmp_path / 'set'}")
    (detail,) = checked.cases("reading").values()
    assert "test split was not checked" in detail and "lacks: emu" in detail
    assert checked.record["problems"] == 1


@pytest.mark.exhaustive
@pytest.mark.slow
def test_a_problem_is_exit_status_1_in_a_multirun_too(tmp_path):
    for seed, place in enumerate(["good/a.png", "good/b.png", "bad/a.png"]):
        save(scene(seed), tmp_path / place)
    (tmp_path / "bad/b.png").write_bytes(b"damaged")
    given = "dataset=folder", "image_size=16"
    options = {"cwd": tmp_path, "command": telling_imports("check"), "status": 1}
    done = commands.run(*given, "dataset.path=bad", **options)
    assert json.loads((commands.folder_of(done) / "check.json").read_text())["problems"] == 1
    done = commands.run("--multirun", *given, "dataset.path=bad,good", **options)
    assert "Found 1 problem" in done.stdout and "Found no problems" in done.stdout


def test_a_competitions_test_images_without_labels_are_no_problem(tmp_path):
    for seed, place in enumerate(["train/cat", "train/dog", "val/cat", "test"]):
        save(scene(seed), tmp_path / "set" / place / "a.png")
    checked = Checked(tmp_path / "out", "dataset=folder", f"dataset.path={tmp_path / 'set'}")
    assert checked.record["problems"] == 0
