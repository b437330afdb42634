"""`task.relative_lr`: a learning rate that follows the size of the pretrained weights.

Adam moves every weight by about the learning rate, and published weights differ tenfold in size.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from framework.architectures.encoders import abilities
from framework.architectures.vit_published import read_published
from framework.arrays import Arrays
from framework.config.network import Architecture, HeadSettings
from framework.data.targets import NUMBER
from framework.engine_api.loading import load_engine
from framework.runs.weights import read_weights
from framework.workloads.classification.settings import ClassifierSettings, ClassifySettings

_FOR_NUMBERS = 0.5  # unlike a softmax, a squared error feels every drift of the features


def with_learning_rate(
    settings: ClassifierSettings, tell: Callable[[str], None]
) -> ClassifierSettings:
    """Replace `task.relative_lr` by the `optimizer.lr` that it comes to, which the run stores."""
    task = settings.task
    assert isinstance(task, ClassifySettings)
    if task.relative_lr is None:
        return settings
    matrices = [x for x in _pretrained_encoder(settings).values() if x.ndim > 1 and x.any()]
    size = np.median([np.sqrt(np.square(x, dtype=np.float64).mean()) for x in matrices])
    share = task.relative_lr * (_FOR_NUMBERS if task.target == NUMBER else 1)
    lr = float(f"{share * size:.2g}")
    tell(f"optimizer.lr={lr:g}, for pretrained weights of a size of {size:.2g}")
    optimizer = replace(settings.optimizer, lr=lr)
    return replace(settings, task=replace(task, relative_lr=None), optimizer=optimizer)


def _pretrained_encoder(settings: ClassifierSettings) -> Arrays:
    if settings.init_from:
        arrays = read_weights(settings.init_from, settings.checkpoint).arrays
    elif abilities(settings.model).has_tokens:
        # Once TensorFlow has built a network, its devices and threads cannot be set up.
        return read_published(settings.model).encoder
    else:
        engine = load_engine(settings.engine)
        bare = Architecture(settings.model, settings.image_size, 0, HeadSettings(mode="none"))
        arrays = engine.export_weights(engine.build_network(bare, settings.seed))
    return {name: x for name, x in arrays.items() if name.startswith("encoder.")}
