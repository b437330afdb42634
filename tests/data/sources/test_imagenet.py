import io

import numpy as np
import pytest
from scipy.io import savemat

from framework.data.sources.imagenet import synsets
from framework.errors import UserError
from tests.data.sources.layouts import (
    class_files,
    encoded,
    labels_by_name,
    noise,
    open_set,
    tar_of,
    write_images,
)

GOLDFISH, KIT_FOX, TISSUE = "n01443537", "n02119789", "n15075141"
LABELS = {GOLDFISH: 1, KIT_FOX: 278, TISSUE: 999}
DEVKIT_ORDER = [KIT_FOX, TISSUE, GOLDFISH]
TRUTH = [TISSUE, GOLDFISH, KIT_FOX, GOLDFISH]
VAL = [f"ILSVRC2012_val_{number:08d}.JPEG" for number in range(1, 5)]
VAL_LABELS = {name: LABELS[synset] for name, synset in zip(VAL, TRUTH, strict=True)}
JPEG = encoded(noise(8, 8, 3))


def devkit():
    rows = [(number, synset, 0) for number, synset in enumerate(DEVKIT_ORDER, start=1)]
    table = np.array(rows, [("ILSVRC2012_ID", "O"), ("WNID", "O"), ("num_children", "O")])
    meta = io.BytesIO()
    savemat(meta, {"synsets": table[:, None]})
    truth = "".join(f"{DEVKIT_ORDER.index(synset) + 1}\n" for synset in TRUTH)
    return {
        "ILSVRC2012_devkit_t12/data/meta.mat": meta.getvalue(),
        "ILSVRC2012_devkit_t12/data/ILSVRC2012_validation_ground_truth.txt": truth.encode(),
    }


def kaggle():
    rows = [f"{name[:-5]},{s} 1 2 3 4 {s} 5 6 7 8 " for name, s in zip(VAL, TRUTH, strict=True)]
    return {"LOC_val_solution.csv": "\n".join(["ImageId,PredictionString", *rows[::-1]]).encode()}


def packed_devkit():
    return {"ILSVRC2012_devkit_t12.tar.gz": tar_of(devkit(), "w:gz")}


def archives():
    classes = {f"{s}.tar": tar_of({f"{s}_{n}.JPEG": JPEG for n in range(2)}) for s in LABELS}
    return packed_devkit() | {
        "ILSVRC2012_img_train.tar": tar_of(classes),
        "ILSVRC2012_img_val.tar": tar_of(dict.fromkeys(VAL, encoded(noise(8, 8, 3, seed=1)))),
    }


def put(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)


def with_flat_val(root):
    return write_images(root, class_files(LABELS, 2, "train/") + [f"val/{name}" for name in VAL])


def check(splits, root):
    train = labels_by_name(splits.train, root / "train")
    assert len(train) == 6 and all(label == LABELS[name[:9]] for name, label in train.items())
    assert labels_by_name(splits.eval, root / "val") == VAL_LABELS
    assert len(splits.train.classes) == 1000 and splits.eval[0].image.shape[2] == 3


@pytest.mark.slow
def test_the_synsets_are_in_label_order():
    from timm.data import ImageNetInfo

    assert list(synsets()) == ImageNetInfo().label_names()


def test_class_folders_keep_their_labels_when_others_are_absent(tmp_path):
    write_images(tmp_path, class_files(LABELS, 2, "train/") + class_files([TISSUE], 1, "val/"))
    splits = open_set("imagenet", tmp_path / "unused", tmp_path)
    assert sorted(splits.train.storage().labels) == [1, 1, 278, 278, 999, 999]
    assert splits.eval.classes[splits.eval[0].label] == TISSUE


def test_other_class_names_are_numbered_with_a_warning(tmp_path, caplog):
    write_images(tmp_path, [*class_files(["cat", "dog"], 1, "train/"), f"val/dog/{VAL[0]}"])
    assert open_set("imagenet", tmp_path, tmp_path).eval[0].label == 1
    assert "not ImageNet-1k synsets" in caplog.text


@pytest.mark.parametrize("label_files", [devkit, packed_devkit, kaggle])
def test_a_flat_val_takes_its_labels_from_the_file(tmp_path, label_files):
    root = with_flat_val(tmp_path / "imagenet")
    put(root, label_files())
    check(open_set("imagenet", tmp_path), root)


def test_a_half_sorted_val_loses_no_image(tmp_path):
    put(with_flat_val(tmp_path), kaggle())
    (tmp_path / "val" / TISSUE).mkdir()
    (tmp_path / "val" / VAL[0]).rename(tmp_path / "val" / TISSUE / VAL[0])
    held = open_set("imagenet", tmp_path, tmp_path).eval
    assert sorted(held.storage().labels) == sorted(VAL_LABELS.values())


def test_kaggles_layout(tmp_path):
    images = with_flat_val(tmp_path / "ILSVRC" / "Data" / "CLS-LOC")
    put(tmp_path, kaggle())
    for path in (None, tmp_path, tmp_path / "ILSVRC", images):
        check(open_set("imagenet", tmp_path / "unused" if path else tmp_path, path), images)


def test_a_flat_val_without_usable_labels_stops_the_run(tmp_path):
    root = with_flat_val(tmp_path / "imagenet")
    put(root, {"ILSVRC2012_validation_ground_truth.txt": b"2\n3\n1\n3\n"})
    with pytest.raises(UserError, match=r"LOC_val_solution"):
        open_set("imagenet", tmp_path)
    assert open_set("imagenet", tmp_path, eval_split="none").eval is None
    put(root, {"meta.mat": b"damaged"})
    with pytest.raises(UserError, match=r"imagenet .* devkit"):
        open_set("imagenet", tmp_path)
    put(root, {"LOC_val_solution.csv": b"a,b\n1,2\n"})
    with pytest.raises(UserError, match=r"LOC_val_solution\.csv.*\n.*ImageId"):
        open_set("imagenet", tmp_path)
    put(root, kaggle() | {"val/renamed.JPEG": JPEG})
    with pytest.raises(UserError, match=r"renamed\.JPEG"):
        open_set("imagenet", tmp_path)


@pytest.mark.parametrize("place", ["imagenet", "."])
def test_the_archives_are_extracted_once(tmp_path, place):
    put(tmp_path / place, archives())
    check(open_set("imagenet", tmp_path), tmp_path / "imagenet")
    put(tmp_path / place, {f"ILSVRC2012_img_{split}.tar": b"" for split in ("train", "val")})
    check(open_set("imagenet", tmp_path), tmp_path / "imagenet")


def test_an_interrupted_extraction_goes_on(tmp_path):
    files = archives()
    whole = files["ILSVRC2012_img_train.tar"]
    cut = whole.index(f"{KIT_FOX}_1.JPEG".encode()) + 600
    put(tmp_path, files | {"ILSVRC2012_img_train.tar": whole[:cut]})
    with pytest.raises(UserError, match=r"ILSVRC2012_img_train\.tar"):
        open_set("imagenet", tmp_path / "unused", tmp_path)
    assert not (tmp_path / "train").exists()
    (finished,) = tmp_path.rglob(f"{GOLDFISH}_0.JPEG")
    written = finished.stat().st_mtime_ns
    put(tmp_path, files)
    splits = open_set("imagenet", tmp_path / "unused", tmp_path)
    check(splits, tmp_path)
    assert (tmp_path / "train" / GOLDFISH / finished.name).stat().st_mtime_ns == written
    assert len(list(splits.train)) == 6


def test_without_the_data_the_message_says_what_to_put_where(tmp_path):
    with pytest.raises(UserError, match=r"/imagenet.*\n.*ILSVRC2012_img_train\.tar"):
        open_set("imagenet", tmp_path)
    with pytest.raises(UserError, match=r"dataset\.path: .*absent"):
        open_set("imagenet", tmp_path, tmp_path / "absent")
    with pytest.raises(UserError, match=r"dataset\.path=.* imagenet2012"):
        open_set("imagenet", tmp_path, "memory://absent")
