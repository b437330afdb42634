"""Running the code that `export` prints, in a process that cannot import Tandem."""

import logging
import pickle
import sys
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from tests.commands.cases import call
from tests.launching import run

_APART = """
import pathlib, sys
from tests.commands.standalone import printed_code
pathlib.Path("printed.txt").write_text(printed_code(*sys.argv[1:]), "utf-8")
"""
_DRIVER = """
import pickle, sys
sys.modules["framework"] = None
programs, files = pickle.load(open("asked.pickle", "rb"))
answers = []
for program in programs:
    exec(program, names := {"__name__": "printed"})
    functions = [name for name in ("prepare", "embed", "predict", "translate") if name in names]
    answers.append({name: [names[name](file) for file in files] for name in functions})
pickle.dump(answers, open("answers.pickle", "wb"))
"""


def printed_code(*overrides):
    if "format=saved_model" in overrides and "torch" in sys.modules:
        run(*overrides, cwd=Path.cwd(), command=(sys.executable, "-c", _APART))
        return Path("printed.txt").read_text("utf-8")
    with mock.patch.object(logging.getLogger("framework.commands.export"), "info") as info:
        call("export", *overrides)
    said = (text % tuple(values) for (text, *values), _ in info.call_args_list)
    return next(text for text in said if "import" in text).partition("\n\n")[2]


def answers_of(programs, files):
    """For each program, what each of its functions gives for each file."""
    Path("asked.pickle").write_bytes(pickle.dumps((programs, [*map(str, files)])))
    run(cwd=Path.cwd(), command=(sys.executable, "-c", _DRIVER))
    return pickle.loads(Path("answers.pickle").read_bytes())


def write_photos(folder):
    """JPEGs of several sizes and aspects, one turned and one grey, and a transparent PNG."""
    folder.mkdir()
    generator, turned = np.random.default_rng(2), Image.Exif()
    turned[0x0112] = 6

    def photo(size, bands=3):
        coarse = Image.fromarray(generator.integers(0, 256, (7, 6, bands), np.uint8))
        return coarse.resize(size, Image.Resampling.BICUBIC)

    for number, size in enumerate([(203, 150), (61, 140), (64, 64), (9, 13), (300, 41)]):
        photo(size).save(folder / f"{number}.jpg")
    photo((120, 77)).save(folder / "5.jpg", exif=turned)
    photo((50, 71)).convert("L").save(folder / "6.jpg")
    photo((45, 40), 4).save(folder / "7.png")
    return sorted(folder.iterdir())
