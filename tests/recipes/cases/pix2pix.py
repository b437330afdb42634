from tests.recipes.cases import Case

NETWORKS = ("model.filters=2", "model.blocks=0", "model.discriminator_filters=3")
TINY = (
    *(*NETWORKS, "model.discriminator_layers=1", "hardware=cpu", "log_every=1", "image_size=8"),
    *("batch_size=6", "dataset.train_split='train[:50]'", "dataset.eval_split='validation[:7]'"),
)
_PUBLISHED = (
    "model.norm=batch",
    "model.skip=false",
    "task.l1_weight=2",
    "task.adversarial_weight=1",
)

CASE = Case(
    "pix2pix",
    tiny=(*TINY, *_PUBLISHED),
    variants={"cropped": ("augmentation=cyclegan", "task.penalty=wgan-gp")},
    stateful=(
        "augmentation=cyclegan",
        "model.downsamplings=6",
        "image_size=64",
        "model.dropout=0.5",
    ),
    compiled=("loader=graph",),
)
