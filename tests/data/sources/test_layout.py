import pytest

from framework.cli.check_recipe import recipe_for
from framework.data.former_holdout import former_rule
from framework.data.split_record import write_record
from framework.errors import UserError
from tests.data.sources.layouts import class_files, labels_by_name, open_set, write_images

CLASSES = ("forest", "sea")


@pytest.fixture(autouse=True)
def own_working_directory(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("work"))


def folder(root, names=(), **overrides):
    return open_set("folder", "data", write_images(root, names), **overrides)


def sorted_in(*folders):
    return [name for each in folders for name in class_files(CLASSES, 2, f"{each}/")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("train", "held", "name", "beside"),
    [
        ("training_set", "test_set", "test", ["single_prediction/1.jpg"]),
        ("seg_train/seg_train", "seg_test/seg_test", "test", ["seg_pred/seg_pred/1.jpg"]),
        ("Train_data", "Validation Data", "validation", sorted_in("Test-Data")),
        ("train2017", "val2017", "validation", ["test2017/1.jpg"]),
        ("TrainImages", "testset", "test", []),
        ("Trainingsdaten", "Testdaten", "test", []),
        ("archive/pets/train", "archive/pets/val", "validation", ["cover.jpg"]),
        ("train/images", "eval/images", "validation", ["train_masks/1.jpg"]),
        ("flowers_train", "my_test", "test", []),
        ("train/train", "train/test", "test", []),
        (".", "test_set", "test", []),
        ("labelled", "test", "test", []),
        ("leaves/leaves/train", "leaves/leaves/valid", "validation", ["test/test/1.jpg"]),
        ("data/trn", "data/tst", "test", ["samples/1.jpg"]),
        ("train_set", "val_set", "validation", sorted_in("eval_set")),
    ],
)
def test_a_split_is_never_a_class(train, held, name, beside, tmp_path):
    splits = folder(tmp_path, sorted_in(train, held) + beside)
    assert (splits.train.classes, splits.eval_name) == (CLASSES, name)
    expected = {name: CLASSES.index(name[:-6]) for name in class_files(CLASSES, 2)}
    assert labels_by_name(splits.train, tmp_path / train) == expected
    assert labels_by_name(splits.eval, tmp_path / held) == expected
    assert recipe_for(["dataset=folder", f"dataset.path={tmp_path}"]) == "classify"


@pytest.mark.parametrize(
    ("inside", "beside"),
    [
        ("photos", []),
        ("set/set", []),
        ("images", ["masks/1.png"]),
        ("Training_Set", []),
        ("train", ["unsorted/1.jpg"]),
        ("train", ["test/test/1.jpg"]),
        ("train", ["test/unknown/1.jpg"]),
        (".", sorted_in("flowers")),
        (".", ["test/1.jpg", "test/2.jpg"]),
        ("pets", ["test/1.jpg"]),
    ],
)
def test_the_classes_are_found_inside_a_wrapper(inside, beside, tmp_path):
    splits = folder(tmp_path, sorted_in(inside) + beside)
    assert splits.train.classes == CLASSES and "hold-out" in splits.eval_name
    assert len(splits.train) + len(splits.eval) == 4


@pytest.mark.parametrize(
    "classes",
    [
        ("beaker", "test_tube"),
        ("bus", "test_tube", "train"),
        ("freight_train", "passenger_train", "test_tube"),
        ("ball", "doll", "train_set"),
        ("invalid", "valid"),
        ("control", "test"),
        ("pred", "prey"),
        ("expired", "forged", "valid"),
        ("test1", "test2", "test3"),
        ("bus/day", "bus/night", "car/day", "car/night", "train/day", "train/night"),
        ("beaker/a", "beaker/b", "test_tube/a", "test_tube/b"),
    ],
)
@pytest.mark.parametrize("under", ["", "train/"])
def test_a_class_is_never_a_split(classes, under, tmp_path):
    splits = folder(tmp_path, class_files(classes, 2, under), eval_split="none")
    assert set(splits.train.classes) == {name.partition("/")[0] for name in classes}
    assert len(splits.train) == 2 * len(classes)


def test_each_class_may_hold_the_splits(tmp_path):
    names = [f"{name}/{split}/0.jpg" for name in CLASSES for split in ("train", "test")]
    splits = folder(tmp_path, names)
    assert labels_by_name(splits.train, tmp_path) == {"forest/train/0.jpg": 0, "sea/train/0.jpg": 1}
    assert labels_by_name(splits.eval, tmp_path) == {"forest/test/0.jpg": 0, "sea/test/0.jpg": 1}


def test_an_evaluation_folder_with_one_class_is_no_wrapper(tmp_path):
    splits = folder(tmp_path, [*sorted_in("train"), "val/sea/a/0.jpg", "val/sea/b/0.jpg"])
    assert splits.eval.labels.tolist() == [1, 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "names", [["images/0.jpg"], ["train_images/0.jpg", "test_images/0.jpg"], ["test/test/0.jpg"]]
)
def test_folders_that_only_hold_images_are_no_classes(names, tmp_path):
    split = "test" if names[0].startswith("test/") else "train"
    assert folder(tmp_path, names, train_split=split, eval_split="none").train.classes == ()
    assert recipe_for(["dataset=folder", f"dataset.path={tmp_path}"]) == "simclr" or split == "test"


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (("train2014", "train2017", "val2017"), "train2014 and train2017"),
        (("train", "later"), r"dataset\.train_split=\./train dataset\.eval_split=\./later"),
        (("fold1", "fold2"), r"dataset\.train_split=\./fold1"),
        (("a/train", "a/test", "b/train", "b/test"), r"dataset\.path=.*/a\."),
        (("test_set",), r"dataset\.train_split=test"),
    ],
)
def test_splits_that_are_unclear_are_refused(folders, message, tmp_path):
    with pytest.raises(UserError, match=message):
        folder(tmp_path, sorted_in(*folders))
    chosen = folder(tmp_path, train_split=f"./{folders[0]}", eval_split="none")
    assert chosen.train.classes == CLASSES


def test_the_first_lines_say_what_was_found_and_left_out(tmp_path):
    others = ["seg_train/sea/1.CR2", "seg_train/sea/1.jxl", "seg_train/1.jpg", "seg_pred/1.jpg"]
    assert folder(tmp_path, sorted_in("seg_train", "seg_test") + others).understood[:3] == [
        "Layout: train in seg_train/; test in seg_test/",
        "Classes (2): forest, sea",
        "Left out: 1 image in no class folder; 2 pictures in formats that are not read "
        "(.cr2, .jxl); the images in seg_pred/",
    ]


def test_a_test_folder_without_labels_is_named(tmp_path):
    splits = folder(tmp_path, [*sorted_in("."), "test/1.jpg"])
    assert splits.understood[2] == "Left out: test/, a test split without labels"


def test_a_class_is_not_lost_to_its_format(tmp_path):
    with pytest.raises(UserError, match=r"(?s)fog .*\.cr2.*dataset\.skip_broken"):
        folder(tmp_path, [*sorted_in("."), "fog/1.CR2"])
    splits = folder(tmp_path, skip_broken=True)
    assert splits.train.classes == CLASSES and "whole class fog" in splits.understood[2]
    assert len(folder(tmp_path, labelled=False).train) == 4
    with pytest.raises(UserError, match=r"no images .* 1 picture .*\.cr2"):
        folder(tmp_path / "fog")


def test_folders_of_one_letter_in_two_cases_are_two_classes(tmp_path):
    splits = folder(tmp_path, class_files(("A", "a"), 2), eval_split="none")
    assert splits.train.classes == ("A", "a")


def test_what_lies_beside_a_wrapper_is_counted(tmp_path):
    splits = folder(tmp_path, [*sorted_in("set/images"), "cover.jpg", "set/masks/1.png"])
    assert splits.understood[2] == (
        "Left out: 1 image outside the data's own folder; the images in set/masks/"
    )


def test_a_run_keeps_the_understanding_of_its_time(tmp_path):
    root, run = tmp_path / "set", tmp_path / "run"
    write_images(root, [*sorted_in("training_set", "test_set"), "test_set/sea/new.heic"])
    run.mkdir()
    with former_rule():
        former = folder(root, holdout=0.4)
    assert former.train.classes == ("test_set", "training_set")
    assert len(former.train) + len(former.eval) == 8
    for made in (former, folder(root)):
        write_record(run, made.record)
        again = folder(root, from_run=str(run))
        assert again.train.fingerprint == made.train.fingerprint
        assert again.eval.fingerprint == made.eval.fingerprint
        assert again.record.keys() == made.record.keys()


def test_a_class_named_test_inside_train_is_beyond_doubt(tmp_path, caplog):
    splits = folder(tmp_path, class_files(("a", "b", "test"), 2, "train/"), eval_split="none")
    assert splits.train.classes == ("a", "b", "test") and caplog.text == ""
