"""How `format1/kinds` was made, by release 0.2.0: `python -m tests.released.make_kinds ENGINE`.

It is a user's directory with a paused run of each kind, and the losses that each went on to have.
"""

import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import framework
from tests.launching import ROOT, series
from tests.public_text import save_model
from tests.released.make import RELEASED

PROJECT, PAUSED_AT = RELEASED / "kinds", 2
_EVERY = ("steps=4", "log_every=1", "precision=float64", "hardware=cpu", "optimizer.warmup_steps=0")
_IMAGES = ("image_size=8", "batch_size=4")
_FOLDER = (*_IMAGES, "dataset=folder", "dataset.path=images", "dataset.holdout=0.25")
_VIT = ("model=vit_micro", "model.depth=1", "model.width=4", "model.heads=1", "model.patch_size=4")
_METHOD = ("pretrain", *_IMAGES, "dataset.limit=20", *_VIT, "optimizer=adamw")
_PROJECTING = (*_METHOD, "task.projector.hidden_dim=4", "task.projector.out_dim=4")
_TABLE = ("classify", *_FOLDER, *_VIT, "dataset.labels=table.csv")
_GAN = (*_IMAGES, "dataset.limit=8", "model.filters=2", "model.discriminator_filters=2")
_GAN += ("model.blocks=0", "model.discriminator_layers=1")
_TEXT = ("seq2seq", "dataset=parallel", "dataset.path=pairs.tsv", "dataset.holdout=0.2")
_TEXT += ("batch_size=32", "model.dropout=0", "task.extra_length=2")
KINDS = {
    **{
        x: (*_PROJECTING, f"task={x}") for x in ("byol", "moco", "barlow_twins", "vicreg", "supcon")
    },
    "dino": (*_PROJECTING, "task=dino", "task.prototypes=6", "augmentation.local_views=2"),
    "mae": (
        *_METHOD,
        "task=mae",
        "task.decoder.width=4",
        "task.decoder.heads=1",
        "task.decoder.depth=1",
    ),
    "distill_features": (*_METHOD, "task=distill_features", "task.teacher=byol"),
    "labels": (*_TABLE, "dataset.label_key=[red,light]", "task.target=multilabel"),
    "numbers": (*_TABLE, "dataset.label_key=shade", "task.target=number"),
    "best": ("classify", *_FOLDER, *_VIT, "task=finetune", "keep_best=loss", "eval_every=1"),
    "shards": ("classify", *_IMAGES, *_VIT, "dataset=webdataset", "dataset.path=images.tar"),
    "cyclegan": ("cyclegan", *_GAN, "task.pool_size=3"),
    "cut": ("cyclegan", *_GAN, "model.blocks=1", "task=cut", "task.patches=4", "task.projection=4"),
    "pix2pix": ("pix2pix", *_GAN),
    "lora": (*_TEXT, "model=huggingface", "model.name=t5", "model.lora_rank=1"),
    "mixed": (
        *(*_TEXT, "+dataset.mix.more.path=more.tsv", "dataset.vocabulary=symbols"),
        *("model.layers=1", "model.width=4", "model.heads=1", "model.feed_forward=4"),
    ),
}
ON_TENSORFLOW = ("dino", "cut", "pix2pix")


def write_data(project):
    random, lines = np.random.default_rng(0), ["file,red,light,shade\n"]
    with tarfile.open(project / "images.tar", "w") as shard:
        for index in range(24):
            name = f"{'ab'[index % 2]}/{index}.png"
            (path := project / "images" / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(random.integers(0, 256, (4, 4, 3), np.uint8)).save(path)
            lines.append(f"{name},{index % 2},{int(index % 3 > 0)},{index / 16 + 0.01}\n")
            shard.add(
                path, name, filter=lambda x: x.replace(mtime=0, uname="", gname="", deep=False)
            )
    (project / "table.csv").write_text("".join(lines))
    for name, letters in (("pairs.tsv", "abcde"), ("more.tsv", "uvw")):
        pairs = (f"{x} {y}\t{y} {x} {y}\n" for x in letters for y in letters)
        (project / name).write_text("source\ttarget\n" + "".join(pairs))
    save_model("t5", project / "t5")


def make(kind, engine):
    name = kind if engine == "lightning" else f"{kind}-{engine}"
    recipe, *own = KINDS[kind]
    with tempfile.TemporaryDirectory() as scratch:
        project = shutil.copytree(PROJECT, Path(scratch, "project"))
        os.chdir(project)
        given = [*_EVERY, *own, f"engine={engine}", f"run_dir={name}"]
        framework.run(framework.compose(recipe, [*given, f"stop_after={PAUSED_AT}"]))
        ignored = shutil.ignore_patterns(".*", "report.html", "exhibits")
        run = shutil.copytree(name, PROJECT / name, ignore=ignored)
        losses = series(framework.run(framework.compose(recipe, given)).folder)
        (PROJECT / f"{name}.json").write_text(json.dumps(list(losses.values())) + "\n")
        os.chdir(ROOT)
    # These would describe the machine that made them.
    environment = json.loads((run / "environment.json").read_text())
    environment |= {"command": [], "commit": None, "diff": "", "platform": "Linux"}
    (run / "environment.json").write_text(json.dumps(environment | {"directory": "/project"}))
    code = json.loads((run / "code.json").read_text())
    (run / "code.json").write_text(json.dumps(code | {"files": {}}))


if __name__ == "__main__":
    if not PROJECT.exists():
        PROJECT.mkdir()
        write_data(PROJECT)
    for each in sys.argv[2:] or (KINDS if sys.argv[1] == "lightning" else ON_TENSORFLOW):
        make(each, sys.argv[1])
