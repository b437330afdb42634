from tests.launching import TINY
from tests.recipes.cases import Case

_WARM_UP = "optimizer.warmup_epochs=0.25"

# Its positions are learnt on another grid than the images', so they are interpolated.
CASE = Case(
    "simclr",
    name="vit",
    tiny=(
        *(each for each in TINY if not each.startswith("model")),
        *("model=vit_micro", "model.depth=2", "model.width=16", "model.heads=2"),
        *("model.patch_size=4", "+model.options.grid=4", "+model.options.registers=1"),
    ),
    variants={"adamw": (_WARM_UP, "accumulate=2", "dataset.eval_split='validation[:2]'")},
    stateful=("model.drop_path=0.3",),
    compiled=("model.drop_path=0.3",),
    inert=r"^encoder\.norm\.bias$",  # the head's first BatchNorm cancels it
)
