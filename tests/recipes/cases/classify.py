from tests.recipes.cases import Case

_OPERATIONS = "framework.augment.operations"
_MIXED = (
    f"augmentation.train=[{{_target_:{_OPERATIONS}.PadCrop,padding:2}},"
    f"{{_target_:{_OPERATIONS}.AlternatingFlip}},{{_target_:{_OPERATIONS}.Mix}}]"
)
_EXTRAS = (
    *(_MIXED, "accumulate=2", "optimizer.clip_norm=1"),
    *("optimizer.average_decay=0.5", "optimizer.average_every=3", "optimizer.warmup_steps=2"),
)

# SimCLR's case covers the ResNet, so this one takes the other network.
CASE = Case(
    "classify",
    tiny=(
        *("hardware=cpu", "model=airbench", "model.width=0.0625", "image_size=20"),
        *("dataset.train_split='train[:100]'", "dataset.eval_split='validation[:20]'"),
        *("batch_size=12", "log_every=1"),
    ),
    variants={
        "muon": ("optimizer=muon", "task.tta=flip_shift", *_EXTRAS),
        "distill": (
            *("task=distill", "task.teacher=${init_from}", "task.temperature=2"),
            "dataset.eval_split=none",
        ),
    },
    stateful=("optimizer=muon", *_EXTRAS, "optimizer.warmup_steps=0", "dataset.eval_split=none"),
    compiled=("optimizer=muon", "task.tta=flip_shift", "loader.finish=device", _MIXED),
    inert=r"\.whitening$",  # computed from the data, and then fixed
)
