from tests.graded import CLASSES, LABELS, graded
from tests.recipes.cases import Case

SMALL = (
    "dataset.eval_split=none",
    *(*graded(), "hardware=cpu", "model=resnet10_quarter", "model.width=0.0625", "image_size=8"),
    *("batch_size=12", "log_every=1", "augmentation=whole", "augmentation.quarter_turn=1"),
)
MIXED = (
    "augmentation=none",
    "augmentation.quarter_turn=null",
    "augmentation.train=[{_target_:framework.augment.operations.Mix}]",
)

CASE = Case(
    "classify",
    name="labels",
    tiny=(*SMALL, *LABELS, "task.balance=sqrt", "optimizer.lr=0.01"),
    variants={
        "labels": ("task.fit_classifier=true", *MIXED),
        "balanced_classes": (*CLASSES, "task.balance=equal", "task.fit_classifier=true"),
    },
    stateful=("task.fit_classifier=true",),
    compiled=("dataset.eval_split=validation",),
)
