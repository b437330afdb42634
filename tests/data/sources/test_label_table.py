import json
import unicodedata
from urllib.parse import quote

import pytest

import framework
from framework.data.former_holdout import former_rule
from framework.data.sources import label_table
from framework.errors import UserError
from tests.data.sources.layouts import labels_by_name, open_set, write_images

LABELS = {"a 1.jpg": "cat", "b,2.JPG": "dog", "café [3].png": "cat", "deep/d=4.jpg": "émeu"}
EXPECTED = {"a 1.jpg": 0, "b,2.JPG": 1, "café [3].png": 0, "deep/d=4.jpg": 2}


def table(row="{name};{label}", head="file;label\n", name=str):
    return head + "".join(row.format(name=name(k), label=v) + "\n" for k, v in LABELS.items())


def opened(tmp_path, text, names=LABELS, **more):
    root = write_images(tmp_path / "images", names)
    (tmp_path / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    more = {"labels": str(tmp_path / "labels.csv"), "holdout": 0} | more
    return open_set("folder", tmp_path, root, **more), root


FORMS = {
    "commas": table('"{name}",{label}', "file,label\n"),
    "semicolons": table(),
    "tabs in UTF-16": table("{name}\t{label}", "file\tlabel\n").encode("utf-16"),
    "a mark, and Windows": "\ufeff" + table().replace("\n", "\r\n"),
    "an old Mac": table().replace("\n", "\r"),
    "titles": table(head="sep=;\nOur animals;\nExported;2024-01-05\n;\nfile;label\n"),
    "a title and no headings": table(head="Our animals\n"),
    "empty rows and columns": table(";{name};{label};;\n;;;;\n", ";file;label;;\n"),
    "no headings": table(head=""),
    "no extensions": table(name=lambda name: name.rpartition(".")[0]),
    "base names": table(name=lambda name: name.rpartition("/")[2]),
    "another machine's paths": table(name=lambda name: "C:\\pets\\" + name.replace("/", "\\")),
    "decomposed accents": unicodedata.normalize("NFD", table()),
    "the label first, and spaces": table(" {label} ; {name} ", "Tier; Datei\n"),
    "further columns": table("7;{name};seen;{label}", ";Image;Note;Class\n"),
    "a heading with a digit": table(head="md5;label\n"),
    "a repeated row": table() + "a 1;Cat\na 1;#N/A\n",
    "repeated headings": table() + "file;label\n",
    "a row of units": table("{name};{label};7", "file;label;width\n;;millimetres\n"),
    "units with dashes": table("{name};{label};7", "Datei;Class;Breite\n-;-;mm\n"),
    "line breaks in quotes": table('{name};"{label}\n";"a\nb"', 'file;"class\nname";note\n'),
    "a column of remarks": table("{name};{label};checked", "file;Tier;Remarks\n"),
    "another case": table().replace("png;cat", "png;CAT. "),
    "lists of one label": table("{name};['{label}']"),
    "spaces between": table("{name} {label}", "# From the lab\n"),
    "spaces, without extensions": table("{name} {label}", "", lambda x: x.rpartition(".")[0]),
    "addresses": table(name=lambda name: f"https://example.org/{quote(name)}?size=2"),
    "0/1 columns": "file;émeu;dog;cat\n"
    + "".join(f"{k};{v == 'émeu':d};{v == 'dog':d};{v == 'cat':d}\n" for k, v in LABELS.items()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_tables_labels(form, tmp_path):
    splits, root = opened(tmp_path, FORMS[form])
    assert splits.train.classes == ("cat", "dog", "émeu")
    assert labels_by_name(splits.train, root) == EXPECTED
    assert splits.train.fingerprint == opened(tmp_path, table())[0].train.fingerprint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table() + "gone.jpg;cat\n", r"line 6: .*'gone.jpg'"),
        (table(head="file;label\ngone.jpg;cat\n"), r"line 2: .*'gone.jpg'"),
        (table() + "7;cat\n", r"line 6: .*'7'.* zeros"),
        (table() + "a 1.jpg;dog\n", r"lines 2 and 6 .* a 1.jpg"),
        (table() + "a 1.jpg;cat;dog\n", r"line 6: .* cells"),
        (table("{name};{label};4", "file;kind;legs\n"), r"dataset.label_key .* kind, legs"),
        (table("{name};"), r"labels\.csv .* no labels"),
        (table("7;{name};", "id;file;label\n"), r"labels\.csv .* no labels"),
        (table().replace(";dog", ';"dog'), r"line 3: .* quote"),
        ("x.jpg,cat\n", r"labels\.csv .* column"),
        ("", r"labels\.csv .* column"),
        (table().encode("cp1252"), r"line 4: .*0xe9 .* UTF-8"),
        ("nr;file;label\n7;x.jpg;cat\n", r"'x\.jpg' on line 2 matches no file"),
        (table("{name};7", "file;width\n"), "dataset.label_key"),
        (table("{name};train", "file;split\n"), "no labels"),
        (table("{name};0;0", "file;a;b\n").replace("0", "1", 1), "3 of the 4 rows have no 1"),
        (table('{name};{label};"', "file;label;note\n"), "line 2: .* quote"),
    ],
    ids=range(17),
)
def test_a_table_that_cannot_be_trusted_is_explained(text, message, tmp_path):
    with pytest.raises(UserError, match=message):
        opened(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("1.jpg\ttench, Tinca\n2.jpg\tcarp, Cyprinus\n", ("carp, Cyprinus", "tench, Tinca")),
        ("1.jpg,x|y\n2.jpg,'z|y'\n", ("'z|y'", "x|y")),
        ("1.jpg;0,1\n2.jpg;0,2\n", ("0,1", "0,2")),
    ],
)
def test_a_label_may_hold_another_delimiter(text, classes, tmp_path):
    assert opened(tmp_path, text, ["1.jpg", "2.jpg"], target="class")[0].train.classes == classes


def test_a_name_may_be_what_is_left_of_two_extensions(tmp_path):
    names = ["a.TIF.png", "b.tif.png", "b.tif", "x/c.jpg", "x/x/c.jpg"]
    splits, root = opened(tmp_path, "a.TIF,0\nb.tif,1\nb.tif.png,2\nx/c,3\n/d/x/x/c.JPG,4\n", names)
    assert labels_by_name(splits.train, root) == dict(zip(names, [0, 2, 1, 3, 4], strict=True))


def test_a_large_table_is_parsed_again_only_after_a_change(tmp_path, monkeypatch):
    monkeypatch.setattr(label_table, "FEWEST_REMEMBERED", 1)
    text = table("{name};{label};x{label}", "file;label;other\n")
    opened(tmp_path, text)
    with monkeypatch.context() as patched:
        patched.delattr(label_table, "Finder")
        splits, root = opened(tmp_path, text)
    assert labels_by_name(splits.train, root) == EXPECTED
    assert opened(tmp_path, text.replace("dog", "doe"))[0].train.classes[1] == "doe"
    assert opened(tmp_path, text, label_key="other")[0].train.classes[1] == "xdog"
    (root / "a 1.jpg").rename(root / "z.jpg")
    with pytest.raises(UserError, match="line 2"):
        opened(tmp_path, text, [])


def test_two_delimiters_that_fit_alike_are_named(tmp_path):
    with pytest.raises(UserError, match=r"labels\.csv .* ';' or '\|'"):
        opened(tmp_path, "1.jpg;a|2.jpg\n2.jpg;b|1.jpg\n", ["1.jpg", "2.jpg"])


@pytest.mark.parametrize("key", ["Kind", "2"])
def test_the_label_column_can_be_chosen(key, tmp_path):
    splits, root = opened(tmp_path, table("{name};{label};4", "file;kind;legs\n"), label_key=key)
    assert labels_by_name(splits.train, root) == EXPECTED


def test_a_competitions_numbers(tmp_path):
    names = [f"{split}/{number}.png" for split in ("train", "test") for number in range(12)]
    text = ",id,label\n" + "".join(f"{n},{11 - n},{n}\n" for n in range(12))
    splits, root = opened(tmp_path, text, names)
    assert splits.eval is None
    assert labels_by_name(splits.train, root) == {f"train/{11 - n}.png": n for n in range(12)}
    (root / "train/5.png").unlink()
    with pytest.raises(UserError, match=r"line 8: .*'5'"):
        opened(tmp_path, text, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nr,file,label\n1,3.jpg,a\n2,2.jgp,b\n3,1.jpg,c\n", "line 3: .*'2.jgp'"),
        ("nr,bild,label\n1,3,a\n2,22,b\n3,1,c\n", "dataset.image_key=1"),
        ("id,bild,label\n1,3,a\n2,2,b\n3,1,c\n", "dataset.image_key=1"),
        ("id,bild,label\n1,3.png,a\n2,2.png,b\n3,1.png,c\n", "'3.png' on line 2"),
        ("id,photo,label\n1,IMG_3,a\n2,IMG_2,b\n3,IMG_1,c\n", "'IMG_3' on line 2"),
        (",scan,label\n1,c3,a\n2,c2,a\n3,c1,c\n", "'c3' on line 2"),
        ("x.jpg,1\ny.jpg,2\n", "'x.jpg' on line 1"),
    ],
)
def test_row_numbers_are_never_taken_for_names(text, message, tmp_path):
    with pytest.raises(UserError, match=message):
        opened(tmp_path, text, ["1.jpg", "2.jpg", "3.jpg"])


def test_a_flat_validation_folder_is_not_trained_on(tmp_path):
    splits, root = opened(
        tmp_path, "a,1\nb,1.0\nc,NA\nd,1.0\n", ["a.jpg", "b.jpg", "c.jpg", "val/d.jpg"]
    )
    assert (len(splits.train), labels_by_name(splits.eval, root)) == (2, {"val/d.jpg": 0})
    assert splits.understood[1:5] == [
        f"Table: {tmp_path / 'labels.csv'} (images in column 1, classes in column 2)",
        "Classes (1): 1",
        "Labels read as others: '1.0' as '1'",
        "Left out: 1 image without a label (empty, or 'NA')",
    ]


def test_a_runs_table_is_not_applied_to_another_folder(tmp_path):
    dataset = {"_target_": "framework.data.sources.folder.Folder", "name": "folder", "labels": "a"}
    (tmp_path / "config.yaml").write_text(json.dumps({"dataset": dataset}))
    with pytest.raises(UserError, match=r"dataset\.labels"):
        framework.compose("evaluate", [f"run={tmp_path}", "dataset.path=other"])


def test_split_folders_share_the_table(tmp_path, caplog):
    names = ["Train/1.jpg", "Train/2.jpg", "Train/3.jpg", "valid/1.jpg"]
    splits, root = opened(tmp_path, "Train/1,a\nTrain/2,b\nTrain/3,\nvalid/1,b\n", names)
    assert labels_by_name(splits.train, root) == {"Train/1.jpg": 0, "Train/2.jpg": 1}
    assert labels_by_name(splits.eval, root) == {"valid/1.jpg": 1}
    assert "as without a label: 3.jpg" in caplog.text
    with pytest.raises(UserError, match=r"'1' .* Train/1.jpg, valid/1.jpg"):
        opened(tmp_path, "1,a\n2,b\n", names)


def test_rows_of_missing_images_can_be_skipped(tmp_path):
    splits, root = opened(tmp_path, table() + "gone.jpg;cat\n", skip_broken=True)
    assert labels_by_name(splits.train, root) == EXPECTED
    assert list(splits.skipped) == [f"{tmp_path / 'labels.csv'}, line 6: gone.jpg"]


def test_an_empty_file_with_a_row_is_counted_once(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images/empty.jpg").touch()
    splits, root = opened(tmp_path, table() + "empty;cat\n", skip_broken=True)
    assert list(splits.skipped) == [str(root / "empty.jpg")]


def test_other_datasets_refuse_a_table(tmp_path):
    with pytest.raises(UserError, match=r"dataset\.labels .* digits"):
        open_set("digits", tmp_path, labels="labels.csv")


@pytest.mark.parametrize("wrong", ["gone.jpg;cat", "a 1.jpg;dog", "a 1.jpg;cat;dog"])
def test_a_wrong_row_is_refused_before_the_rest_is_read(wrong, tmp_path):
    """Reading to the end would find a byte that is not UTF-8."""
    rows = ["file;label", *["a 1.jpg;cat"] * 60, wrong, *["a 1.jpg;cat"] * 20_000]
    with pytest.raises(UserError, match=r"\b62\b"):
        opened(tmp_path, "\n".join(rows).encode() + b"\xff")


def test_labels_may_begin_after_many_rows_without_one(tmp_path):
    text = "file;note;label\n" + "a 1.jpg;x;\n" * 6000 + "b,2.JPG;;dog\n"
    splits, root = opened(tmp_path, text)
    assert labels_by_name(splits.train, root) == {"b,2.JPG": 0}


UPLOADS = {"3.jpg": "a", "1.jpg": "b", "2.jpg": "c", "my cat (1).jpg": "a"}


def studio_export(form):
    """Label Studio's tasks are numbered from 1, as three of the files are."""
    tasks = []
    for number, (name, label) in enumerate(UPLOADS.items(), 1):
        image = f"/data/upload/3/{number:08d}-{name.replace(' cat (1)', '_cat_1')}"
        if form == "local.csv":
            image = f"/data/local-files/?d=photos/{quote(name)}"
        tasks.append({"annotation_id": number, "annotator": 1, "animal": label, "id": number})
        tasks[-1] |= {"image": image, "lead_time": 2.5}
        if form == "full.json":
            result = {"type": "choices", "from_name": "animal", "value": {"choices": [label]}}
            annotations = [{"result": [result]}, {"result": [], "was_cancelled": True}]
            tasks[-1] = {"id": number, "data": {"image": image}, "annotations": annotations}
    if form.endswith(".json"):
        return json.dumps(tasks)
    return "".join(",".join(map(str, x)) + "\n" for x in [tasks[0], *map(dict.values, tasks)])


@pytest.mark.parametrize("form", ["uploads.csv", "local.csv", "min.json", "full.json"])
def test_an_export_of_label_studio(form, tmp_path):
    (tmp_path / form).write_text(studio_export(form))
    splits, root = opened(tmp_path, "", UPLOADS, labels=str(tmp_path / form))
    assert labels_by_name(splits.train, root) == {k: "abc".index(x) for k, x in UPLOADS.items()}


def test_a_code_page_is_read_once_it_is_named(tmp_path):
    splits, _ = opened(tmp_path, table().encode("cp1252"), encoding="cp1252")
    assert splits.train.fingerprint == opened(tmp_path, table())[0].train.fingerprint


def test_a_run_of_the_last_release_keeps_its_reading_of_a_table(tmp_path):
    text = "id,image,choice\n1,0000000a-4.jpg,NA\n2,0000000b-3.jpg,#N/A\n3,0000000c-2.jpg,a\n"
    names = [f"{number}.jpg" for number in range(1, 5)]
    with former_rule():
        splits, root = opened(tmp_path, text + "4,0000000d-1.jpg,A\n", names, label_key="choice")
    assert splits.train.classes == ("#N/A", "A", "NA", "a")
    assert labels_by_name(splits.train, root) == dict(zip(names, [2, 0, 3, 1], strict=True))
