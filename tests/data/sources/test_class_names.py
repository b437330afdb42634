from collections import Counter

import pytest

from framework.data.sources.class_names import classes_of_cells
from framework.errors import UserError

CARDS = [f"{rank} of {suit}" for rank in ("ace", "two", "six", "ten") for suit in "wxyz"]


def read(cells, heading="label"):
    names = classes_of_cells(Counter(cells), "labels.csv", heading)
    return [names.classes[x] if (x := names.label(cell, True)) >= 0 else None for cell in cells]


@pytest.mark.parametrize(
    "mark", ["#N/A", "#DIV/0!", "#WERT!", "NA", "n/a", "nan", "NULL", "None", "-"]
)
@pytest.mark.parametrize("classes", [["cat", "dog"], ["0", "1"]])
def test_a_mark_for_no_value_is_no_class(mark, classes):
    assert read([*classes, mark]) == [*classes, None]


@pytest.mark.parametrize(
    "cells",
    [
        ["none", "mild", "severe"],
        ["None", "Mild"],
        ["Na", "Mg", "K"],
        ["+", "-"],
        ["A+", "A-", "A", "AB+"],
        [*"abcABC"],
        ["1.1", "1.10", "11", "1 1"],
        ["dog", "hot dog", "ice", "ice cream"],
        ["blue", "green", "blue_green"],
        ["3+3", "3+4", "4+3", "4+4", "4+5", "5+4", "3+5", "negative"],
        ["red apple", "red pepper", "green apple", "green pepper"],
        ["Melanoma", "Melanoma, NOS", "Nevus, NOS"],
        ["animal|cat", "animal|dog"],
        [*CARDS, "joker"],
    ],
)
def test_classes_that_look_like_something_else_stay(cells):
    assert read(cells) == cells


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        ("cat", "CAT"),
        ("Cat", "cat."),
        ("sea lion", "Sea\N{NO-BREAK SPACE} lion"),
        ("sea_lion", "sealion"),
        ("7", "7.0"),
        ("12", "1.200e+01"),
        ("y", "Y"),
    ],
)
def test_a_class_has_its_commonest_spelling(usual, other):
    assert read([other, usual, usual, "b"]) == [usual, usual, usual, "b"]


@pytest.mark.parametrize(
    "cells",
    [
        ["healthy", "scab", "rust", "complex", "scab rust", "rust scab", "scab complex"],
        ["healthy", "scab", "rust", "scab rust", "rust scab"],
        [
            "cloudy",
            "haze primary",
            "clear primary",
            "clear primary water",
            "haze primary water",
            "clear primary road",
            "clear primary road water",
            "haze primary road",
        ],
        ["Mass", "Mass|Nodule", "No Finding"],
        ["a;b", "b;c"],
        ["cat", "dog", "cat, dog"],
        ["cat", "dog", "fox", "cat+dog", "cat+fox", "dog+fox"],
        ["16 0", "7 1 2 0", "5", "1", "0", "7 1", "5 1", "16", "7"],
    ],
)
def test_several_labels_in_a_cell_are_refused(cells):
    with pytest.raises(UserError, match=r"labels\.csv: .* several labels"):
        read(cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["blue", "green", "yellow", "blue green", "yellow green"],
        ["tree", "frog", "tree frog"],
        ["black", "white", "black/white"],
    ],
)
def test_a_name_made_of_others_is_a_class_once_that_is_asked_for(cells):
    with pytest.raises(UserError, match=r"task\.target=class or task\.target=multilabel"):
        read(cells)
    assert read(cells, heading=None) == cells


@pytest.mark.parametrize("heading", ["labels", "Tags", "attribute_ids"])
def test_a_heading_in_the_plural_tells_a_list_from_a_name(heading):
    cells = ["scab", "rust", "scab rust"]
    with pytest.raises(UserError, match="'scab rust' holds several labels"):
        read(cells, heading)
    assert read(cells + CARDS, heading) == cells + CARDS


def test_na_among_codes_like_it_is_refused():
    with pytest.raises(UserError, match=r"NA could be a class, like AS, EU"):
        read(["EU", "AS", "NA"])
    assert read(["EU", "NA_", "N/A"]) == ["EU", "NA_", None]
