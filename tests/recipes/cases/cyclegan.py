from tests.recipes.cases import Case

# Ten steps of six fill a pool of nine part-way through a batch, and then swap within batches.
TINY = (
    *("hardware=cpu", "log_every=1", "image_size=8", "batch_size=6", "task.pool_size=9"),
    *("model.filters=2", "model.blocks=1", "model.discriminator_filters=3"),
    *("dataset.train_split='train[:50]'", "dataset.eval_split='validation[:7]'"),
)

CASE = Case(
    "cyclegan",
    tiny=TINY,
    variants={
        "dragan": ("task.penalty=dragan", "task.identity_weight=5", "augmentation=cyclegan"),
    },
    stateful=("task.penalty=dragan", "augmentation=cyclegan"),
    compiled=("loader=graph", "task.penalty=dragan"),
    # Biases before an instance norm.
    inert=r"(down\.\d|blocks\.\d\.\d|up\.0|units\.1)\.conv\.bias",
)
