"""Small images with a table of every kind of target, all of which their colours show."""

import atexit
import csv
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

COUNT = 90
CLASSES = ("dataset.label_key=grade",)  # of 60, 20 and 10 images
LABELS = ("dataset.label_key=[red,green,blue]",)
NUMBERS = ("dataset.label_key=[heat,depth]",)  # every seventh depth is missing


def make_graded(folder):
    rng, rows = np.random.default_rng(0), []
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(COUNT):
        grade = (0, 0, 0, 0, 0, 0, 1, 1, 2)[index % 9]
        colour = np.array([rng.uniform(0, 40) + 80 * grade, *rng.uniform(0, 200, 2)])
        pixels = colour + rng.uniform(0, 50, (8, 8, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{index}.png")
        depth = "" if index % 7 == 3 else f"{-colour[2] / 1000:.5f}"
        flags = (colour > (60, 60, 150)).astype(int)
        rows.append([f"{index}.png", "abc"[grade], *flags, f"{300 + colour[1]:.2f}", depth])
    with (folder / "labels.csv").open("w", newline="") as file:
        header = ["file", "grade", "red", "green", "blue", "heat", "depth"]
        csv.writer(file).writerows([header, *rows])
    return folder


@cache
def graded():
    """Return the overrides that choose one copy, which lasts as long as this process."""
    scratch = tempfile.mkdtemp(prefix="graded-")
    atexit.register(shutil.rmtree, scratch)
    folder = make_graded(Path(scratch, "graded"))
    return ("dataset=folder", f"dataset.path={folder}", "dataset.holdout=0.3")
