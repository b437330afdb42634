"""Self-supervised learning: an encoder learns from views of each image.

Data and scores: `Pretraining`, whose subclass `task.workload` names. Settings: `METHODS`.
The step of task=NAME: framework/engines/lightning/tasks/NAME.py, and its twin
framework/engines/tensorflow/tasks/NAME.py. What they share is in pretraining.py beside them.
YAML: conf/pretrain.yaml or conf/simclr.yaml, conf/task/NAME.yaml, and a preset such as
conf/preset/simclr/digits.yaml. The `_target_` in conf/dataset/digits.yaml names the source's class.
"""

from framework.config.schema import Recipe
from framework.workloads.contrastive.methods import (
    FeatureDistillation,
    MaskedImages,
    MultiCrop,
    SupervisedContrastive,
)
from framework.workloads.contrastive.settings import METHODS, PretrainSettings, SimCLRSettings
from framework.workloads.contrastive.workload import Contrastive
from framework.workloads.encoders.settings import EncoderSettings

SIMCLR = Recipe("simclr", (EncoderSettings, SimCLRSettings))
PRETRAIN = Recipe("pretrain", (PretrainSettings, *METHODS))
