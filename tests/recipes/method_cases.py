"""A case for each method of `recipes.pretrain`. Most take a ViT of one block, which traces fast."""

import numpy as np
import pytest
from PIL import Image

from tests.launching import ROOT, TINY
from tests.recipes.cases import Case, all_cases

_SHARED = tuple(each for each in TINY if not each.startswith(("model", "task")))
_VIT = ("model=vit_micro", "model.depth=1", "model.width=16", "model.heads=2")
_PROJECTOR = ("task.projector.hidden_dim=12", "task.projector.out_dim=8")
_SOON = "optimizer.warmup_epochs=0.25"
_LARS = ("optimizer=lars", "optimizer.lr=100", _SOON)
_TEACHER = ROOT / "tests/released/format1/lightning"


def _case(task, *tiny, steps=(_SOON,), inert=r"^encoder\.norm\.bias$", **more):
    """By default the ViT's last bias is inert, since a head's first BatchNorm cancels it."""
    more = {"stateful": ("model.drop_path=0.3",), "compiled": ("accumulate=2",)} | more
    variants = {"accumulated": ("accumulate=2", "dataset.eval_split='validation[:2]'", *steps)}
    return Case(
        "pretrain", (f"task={task}", *_SHARED, *tiny), variants, inert=inert, name=task, **more
    )


METHODS = [
    _case(
        *("byol", "model.width=0.0625", *_PROJECTOR),
        inert="$^",
        stateful=(),
        start=("optimizer.lr=0.03",),
    ),
    _case("moco", *_VIT, *_PROJECTOR),
    _case("barlow_twins", *_VIT, *_PROJECTOR, steps=(*_LARS, "task.bias_lr_scale=0.01")),
    _case("vicreg", *_VIT, *_PROJECTOR, "task.invariance_weight=2", "task.variance_weight=2"),
    _case("supcon", *_VIT, *_PROJECTOR),
    _case(
        *("dino", *_VIT, *_PROJECTOR, "task.prototypes=10", "task.momentum=0.5"),
        *("task.teacher_temperature=0.1", "task.temperature_warmup=0.5"),
        *("task.freeze_prototypes=0.3", "task.head_batch_norm=false", "augmentation.local_views=2"),
        steps=(_SOON, "optimizer.final_weight_decay=0.5", "optimizer.clip_norm=3"),
        stateful=("model.drop_path=0.3", "optimizer.final_weight_decay=0.5", "accumulate=2"),
        compiled=("model.drop_path=0.3", "optimizer.final_weight_decay=0.5", "loader=graph"),
        inert="$^",
    ),
    _case("mae", *_VIT, "task.decoder.width=8", "task.normalize_targets=true", inert="$^"),
    _case(
        *("distill_features", *_VIT, f"task.teacher='{_TEACHER}'", "task.teacher_size=16"),
        "augmentation=mnist",
        inert="$^",
    ),
]


SINKHORN = _case(
    *("dino", *_VIT, *_PROJECTOR, "task.prototypes=10", "task.sinkhorn=3"),
    *("task.teacher_temperature=0.1", "task.head_batch_norm=false", "task.freeze_prototypes=0"),
    inert="$^",
)._replace(name="dino_sinkhorn")


def is_rare(case):
    """DINO has all that the other methods keep between steps, so it stands for them."""
    return case in [*METHODS, SINKHORN] and str(case) != "dino"


def with_methods(*values):
    """Return each recipe's case and each method's, followed by `values`, for `parametrize`."""
    cases = [*all_cases(), *METHODS]
    return [pytest.param(x, *values, marks=[pytest.mark.exhaustive] * is_rare(x)) for x in cases]


def photos(folder, count=24):
    """Write noise without labels."""
    folder.mkdir()
    for index, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (count, 16, 16, 3))):
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{index}.png")
    return folder
