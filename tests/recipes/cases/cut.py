from tests.recipes.cases import Case, cyclegan

TINY = ("task=cut", *cyclegan.TINY, "task.patches=10", "task.projection=16", "task.temperature=0.5")

CASE = Case(
    "cyclegan",
    tiny=TINY,
    variants={"mirrored": ("task.flip_equivariance=true",)},
    stateful=("task.flip_equivariance=true", "augmentation=cyclegan"),
    compiled=("loader=graph", "task.flip_equivariance=true", "task.identity=false"),
    inert=r"(blocks\.\d\.\d|up\.0|units\.1)\.conv\.bias",  # before an instance norm
    name="cut",
)
