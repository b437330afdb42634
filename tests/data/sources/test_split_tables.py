"""Tables that are found unasked, in the layouts that tools and competitions give them."""

import json
from pathlib import Path

import pytest

from framework.cli.check_recipe import recipe_for
from framework.config.dataset import DatasetSettings
from framework.errors import UserError
from framework.workloads.inference.inputs import open_images
from tests.data.sources.layouts import labels_by_name, open_set, write_images

FOLDER = "framework.data.sources.folder.Folder"
# Both splits have the same names, with other classes.
TRAIN, HELD = {"1": "cat", "2": "dog", "3": "dog"}, {"1": "dog", "2": "cat"}


@pytest.fixture(autouse=True)
def own_working_directory(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("work"))


def filled(pattern, labels):
    flags = ({"cat": int(x == "cat"), "dog": int(x == "dog")} for x in labels.values())
    pairs = zip(labels.items(), flags, strict=True)
    return [pattern.format(n=n, label=label, **own) for (n, label), own in pairs]


def rows(head, pattern, labels):
    return "\n".join([head, *filled(pattern, labels)]).lstrip()


def both(train, held, head, pattern):
    return {train: rows(head, pattern, TRAIN), held: rows(head, pattern, HELD)}


def opened(root, images, tables, **more):
    write_images(root, images)
    for name, text in tables.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return open_set("folder", "data", root, **more)


def classes_by_name(source, root):
    return {name: source.classes[label] for name, label in labels_by_name(source, root).items()}


ROBOFLOW = both(
    "train/_classes.csv", "valid/_classes.csv", "filename, cat, dog", "{n}.jpg, {cat}, {dog}"
)
LAYOUTS = {  # the training images, the evaluation images, and the tables
    "Roboflow": ("train/{n}.jpg", "valid/{n}.jpg", ROBOFLOW),
    "Tiny ImageNet": (
        "train/{label}/images/{n}.JPEG",
        "val/images/{n}.JPEG",
        {
            "val/val_annotations.txt": rows("", "{n}.JPEG\t{label}\t0\t3\t30\t31", HELD),
            "wnids.txt": "cat\ndog\n",
            "words.txt": "cat\ta pet\ndog\ta pet\n",
        },
    ),
    "imagefolder, CSV": (
        "data/train/{n}.jpg",
        "data/test/{n}.jpg",
        both(
            "data/train/metadata.csv",
            "data/test/metadata.csv",
            "file_name,label",
            "{n}.jpg,{label}",
        ),
    ),
    "imagefolder, JSON Lines": (
        "train/{n}.jpg",
        "test/{n}.jpg",
        both(
            "train/metadata.jsonl",
            "test/metadata.jsonl",
            "",
            '{{"file_name": "{n}.jpg", "text": "a {n}", "label": "{label}"}}',
        ),
    ),
    "Kaggle": (
        "train_images/{n}.jpg",
        "val_images/{n}.jpg",
        both("train.csv", "val.csv", "id,breed", "{n},{label}")
        | {"sample_submission.csv": "id,breed\n1,cat\n", "classes.csv": "id,name\n7,cat\n"},
    ),
    "ISIC": (
        "ISIC_Training_Input/ISIC_{n}.jpg",
        "ISIC_Validation_Input/ISIC_{n}.jpg",
        both(
            "ISIC_Training_GroundTruth/ISIC_Training_GroundTruth.csv",
            "ISIC_Validation_GroundTruth.csv",
            "image,cat,dog,UNK",
            "ISIC_{n},{cat}.0,{dog}.0,0.0",
        ),
    ),
    "lists in meta/": (
        "train/my pets/a {n}.jpg",
        "val/my pets/a {n}.jpg",
        both("meta/train.txt", "meta/val.txt", "", "my pets/a {n}.jpg {label}"),
    ),
    "lists of one folder": (
        "images/a{n}.jpg",
        "images/b {n}.jpg",
        {
            "train_list.txt": rows("", "images/a{n}.jpg {label}", TRAIN),
            "val_list.txt": rows("", "images/b {n} {label}", HELD),
        },
    ),
    "Food-101": (
        "images/{label}/a{n}.jpg",
        "images/{label}/b{n}.jpg",
        {
            "meta/train.txt": rows("", "{label}/a{n}", TRAIN),
            "meta/test.txt": rows("", "{label}/b{n}", HELD),
            "meta/classes.txt": "cat\ndog\n",
        },
    ),
    "GTSRB": (
        "Train/{label}/{n}.png",
        "Test/{n}.png",
        {
            "Train.csv": rows("Width,ClassId,Path", "9,{cat},Train/{label}/{n}.png", TRAIN),
            "Test.csv": rows("Width,ClassId,Path", "9,{cat},Test/{n}.png", HELD),
        },
    ),
    "EuroSAT": (
        "{label}/a{n}.jpg",
        "{label}/b{n}.jpg",
        {
            "train.csv": rows("Filename,Label,ClassName", "a{n}.jpg,{cat},{label}", TRAIN),
            "test.csv": rows("Filename,Label,ClassName", "b{n}.jpg,{cat},{label}", HELD),
        },
    ),
    "a column of splits": (
        "part_1/a{n}.jpg",
        "part_2/b{n}.jpg",
        {
            "pets_metadata.csv": rows("image_id,dx,age,split", "a{n},{label},4,train", TRAIN)
            + "\n"
            + rows("", "b{n},{label},5,Test", HELD)
        },
    ),
    "one table beside the splits": (
        "train/{n}.jpg",
        "val/{n}.jpg",
        {
            "labels.csv": rows("", "train/{n},{label}", TRAIN)
            + "\n"
            + rows("", "val/{n},{label}", HELD)
        },
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_split_gets_its_own_labels(layout, tmp_path, caplog):
    train, held, tables = LAYOUTS[layout]
    names = filled(train, TRAIN), filled(held, HELD)
    splits = opened(tmp_path, names[0] + names[1], tables)
    assert classes_by_name(splits.train, tmp_path) == dict(
        zip(names[0], TRAIN.values(), strict=True)
    )
    assert classes_by_name(splits.eval, tmp_path) == dict(zip(names[1], HELD.values(), strict=True))
    assert splits.train.classes == ("cat", "dog") and caplog.text == ""
    assert any(Path(name).name in "".join(splits.understood) for name in tables)
    assert recipe_for(["dataset=folder", f"dataset.path={tmp_path}", "data_dir=data"]) == "classify"


@pytest.mark.parametrize(
    ("layout", "named"),
    [
        ("Roboflow", "_classes.csv"),
        ("Roboflow", "train/_classes.csv"),
        ("Tiny ImageNet", "val/val_annotations.txt"),
        ("Kaggle", "train.csv"),
        ("lists in meta/", "meta/train.txt"),
        ("lists of one folder", "train_list.txt"),
        ("Food-101", "meta/train.txt"),
        ("a column of splits", "pets_metadata.csv"),
    ],
)
def test_naming_one_of_the_tables_changes_no_label(layout, named, tmp_path):
    train, held, tables = LAYOUTS[layout]
    found = opened(tmp_path, filled(train, TRAIN) + filled(held, HELD), tables)
    splits = opened(tmp_path, [], {}, labels=named)
    for ours, theirs in ((splits.train, found.train), (splits.eval, found.eval)):
        assert classes_by_name(ours, tmp_path) == classes_by_name(theirs, tmp_path)


IMAGES = filled("train/{n}.jpg", TRAIN) + filled("valid/{n}.jpg", HELD)


def test_a_splits_folder_may_be_given_alone(tmp_path):
    opened(tmp_path, IMAGES, both("train.csv", "valid/_classes.csv", "id,label", "{n},{label}"))
    splits = open_set("folder", "data", tmp_path / "train", eval_split=str(tmp_path / "valid"))
    assert classes_by_name(splits.eval, tmp_path / "valid") == {"1.jpg": "dog", "2.jpg": "cat"}


def test_a_validation_folder_may_be_scored_alone(tmp_path):
    _, held, tables = LAYOUTS["Tiny ImageNet"]
    write_images(tmp_path, filled(held, HELD))
    (tmp_path / "val/val_annotations.txt").write_text(tables["val/val_annotations.txt"])
    for path in (tmp_path, tmp_path / "val"):
        dataset = DatasetSettings(FOLDER, "folder", str(path), holdout=0)
        scored = open_images(dataset, "data").eval[""]
        assert classes_by_name(scored, tmp_path / "val/images") == {
            "1.JPEG": "dog",
            "2.JPEG": "cat",
        }


def test_images_in_no_list_are_counted(tmp_path):
    train, held, tables = LAYOUTS["Food-101"]
    images = [*filled(train, TRAIN), *filled(held, HELD), "images/cat/c.jpg"]
    assert "1 image that the tables give to no split" in "".join(
        opened(tmp_path, images, tables).understood
    )
    assert len(opened(tmp_path, [], {}, labels="meta/train.txt", labelled=False).train) == 6


@pytest.mark.parametrize("test", ["id,sex\n1,m\n2,f\n", "id\n1\n9\n", "id,label\n1,cat\n2,cat\n"])
def test_a_competitions_test_table_gives_no_labels(test, tmp_path):
    images = filled("train/{n}.jpg", TRAIN) + filled("test/{n}.jpg", HELD)
    train = rows("id,sex,label", "{n},m,{label}", TRAIN)
    assert "hold-out" in opened(tmp_path, images, {"train.csv": train, "test.csv": test}).eval_name


def test_groups_hold_across_the_tables_of_two_splits(tmp_path):
    tables = both("train.csv", "valid.csv", "id,label,patient", "{n},{label},p{n}{label}")
    tables["valid.csv"] = tables["valid.csv"].replace("p1dog", "p1cat")
    assert classes_by_name(opened(tmp_path, IMAGES, tables).eval, tmp_path) == {
        "valid/2.jpg": "cat"
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("images", "name", "text", "classes"),
    [
        ("{label}/{n}.jpg", "predictions.csv", rows("file,class", "{n}.jpg,c{n}", TRAIN), 2),
        ("{label}/{n}.jpg", "metadata.csv", rows("file,author", "{n}.jpg,c{n}", TRAIN), 2),
        ("{label}/{n}.jpg", "metadata.csv", rows("file,category", "{n}.jpg,pet", TRAIN), 2),
        ("{label}/{n}.jpg", "file_list.txt", rows("", "{label}/{n}.jpg 70{n}", TRAIN), 2),
        ("{label}/{n}.jpg", "classes.csv", rows("file,label,probability", "{n},{cat},1", TRAIN), 2),
        ("{n}.jpg", "classes.csv", rows("file,label,probability", "{n},{label},1", TRAIN), 0),
        ("{n}.jpg", "info.csv", rows("file,photographer", "{n}.jpg,{label}", TRAIN), 0),
        ("{n}.jpg", "credits.txt", rows("", "{n}.jpg by {label}", TRAIN), 0),
        ("{label}/{n}.jpg", "labels.txt", "cat\ndog\n", 2),
        ("{n}.jpg", "metadata.csv", rows("file_name,text", "{n}.jpg,a {label}", TRAIN), 0),
        ("{n}.jpg", "metadata.csv", rows("file,lens,town", "{n}.jpg,a,b", TRAIN), 0),
        ("{n}.jpg", "labels.csv", "file,label\n1.jpg,cat\n", 0),
        ("{n}.jpg", "notes.txt", b"\xff", 0),
    ],
)
def test_a_table_of_something_else_changes_nothing(images, name, text, classes, tmp_path):
    train = opened(tmp_path, filled(images, TRAIN), {name: text}, eval_split="none").train
    assert (len(train), train.classes) == (3, ("cat", "dog")[:classes])
    recipe = recipe_for(["dataset=folder", f"dataset.path={tmp_path}", "data_dir=data"])
    assert recipe == ("classify" if classes else "simclr")


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (
            ROBOFLOW | {"valid/_classes.csv": "file,label\n1.jpg,cat\n3.jpg,dog"},
            r"line 3: .*'3.jpg'",
        ),
        ({"train.csv": "file,label\n1.tif,cat"}, r"'1\.tif' .* matches no file"),
        ({"train.csv": "file,kind,legs\n1.jpg,cat,4"}, "dataset.label_key"),
        ({"train.csv": "file,label\n1.jpg,Käfer".encode("cp1252")}, "dataset.encoding"),
        ({"train.xlsx": b"PK"}, r"train\.xlsx .*workbook"),
        ({"train.csv": "1.jpg,a\n2.jpg,b", "train.tsv": "1.jpg\tb\n2.jpg\ta"}, r"train\.csv and"),
    ],
)
def test_a_fault_in_a_table_that_was_found_is_explained(tables, message, tmp_path):
    with pytest.raises(UserError, match=message):
        opened(tmp_path, IMAGES, tables)
    assert opened(tmp_path, [], {}, labels="none").train.classes == ()


def test_an_export_of_label_studio_is_found(tmp_path):
    tasks = [{"image": f"/data/upload/1/0a1b2c3d-{n}.jpg", "choice": x} for n, x in TRAIN.items()]
    tables = {"project-1-at-2024-01-05-10-00-ab12cd34.json": json.dumps(tasks)}
    train = opened(tmp_path, filled("{n}.jpg", TRAIN), tables, eval_split="none").train
    assert classes_by_name(train, tmp_path) == {f"{n}.jpg": x for n, x in TRAIN.items()}


SORTED = {f"{label}/{label}{n}.jpg": label for label in ("cat", "dog", "fox") for n in range(3)}


@pytest.mark.parametrize("code", [str, str.upper, "xdfc".find])
@pytest.mark.parametrize("listed", [slice(None), slice(1, None), slice(6)])
def test_a_table_that_repeats_the_folders_may_be_out_of_date(code, listed, tmp_path):
    names = [*[*SORTED][listed], "cat/deleted.jpg"]
    text = "file,label\n" + "".join(f"{name},{code(name[0])}\n" for name in names)
    train = opened(tmp_path, SORTED, {"labels.csv": text}, eval_split="none").train
    assert classes_by_name(train, tmp_path) == SORTED


def test_a_table_that_contradicts_the_folders_must_be_chosen(tmp_path):
    labels = SORTED | {"dog/dog1.jpg": "cat"}
    text = "file,label\n" + "".join(f"{name},{label}\n" for name, label in labels.items())
    with pytest.raises(UserError, match=r"(?s)dog/dog1\.jpg.*dataset\.labels=none"):
        opened(tmp_path, SORTED, {"labels.csv": text})
    for chosen, expected in (("labels.csv", labels), ("none", SORTED)):
        train = opened(tmp_path, [], {}, labels=chosen, eval_split="none").train
        assert classes_by_name(train, tmp_path) == expected


def test_a_named_list_brings_the_lists_of_its_fold(tmp_path):
    lists = {
        f"labels/{split}{fold}.txt": "\n".join(x for x in SORTED if (str(fold) in x) == is_held)
        for split, is_held in (("train", False), ("val", True))
        for fold in (1, 2)
    }
    splits = opened(tmp_path, [f"images/{x}" for x in SORTED], lists, labels="labels/train2.txt")
    expected = {name: label for name, label in SORTED.items() if "2" in name}
    assert classes_by_name(splits.eval, tmp_path / "images") == expected


def test_a_number_finds_its_folder_with_leading_zeros(tmp_path):
    images = [*filled("train/0000{dog}/{n}.png", TRAIN), *filled("test/{n}.png", HELD)]
    splits = opened(tmp_path, images, {"GT-test.csv": rows("file;ClassId", "{n}.png;{dog}", HELD)})
    assert classes_by_name(splits.eval, tmp_path / "test") == {"1.png": "00001", "2.png": "00000"}


def test_folders_give_way_to_the_only_column_of_a_table_of_labels(tmp_path):
    labels = {f"part{n // 2}/{n}.jpg": ("rust", "scab")[n % 2] for n in range(4)}
    text = "file,disease\n" + "".join(f"{name},{label}\n" for name, label in labels.items())
    train = opened(tmp_path, labels, {"labels.csv": text}, eval_split="none").train
    assert classes_by_name(train, tmp_path) == labels
