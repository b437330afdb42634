from tests.recipes.cases import Case

NETWORKS = ("model.filters=2", "model.blocks=1", "model.discriminator_filters=3")
# Batches of six fill a pool of nine part-way through one, and then swap within themselves.
TINY = (
    *(*NETWORKS, "hardware=cpu", "log_every=1", "image_size=8", "batch_size=6", "task.pool_size=9"),
    *("dataset.train_split='train[:50]'", "dataset.eval_split='validation[:7]'"),
)

CASE = Case(
    "cyclegan",
    tiny=TINY,
    variants={
        "dragan": ("task.penalty=dragan", "task.identity_weight=5", "augmentation=cyclegan"),
    },
    stateful=("task.penalty=dragan", "augmentation=cyclegan", "loader.finish=device"),
    compiled=("loader=graph", "task.penalty=dragan", "model.skip=true"),
    inert=r"(down\.\d|blocks\.\d\.\d|up\.0|units\.1)\.conv\.bias",  # before an instance norm
)
