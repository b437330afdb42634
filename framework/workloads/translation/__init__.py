"""Image translation: generators turn the images of one domain into those of the other.

Data and scores: `Translation`. Settings: `CycleGANSettings`, `CUTSettings` and `Pix2PixSettings`.
The step: tasks/adversarial.py of each engine. The generators' losses: cyclegan.py, cut.py and
pix2pix.py beside it.
YAML: conf/cyclegan.yaml and conf/pix2pix.yaml, conf/task/, and a preset such as
conf/preset/cyclegan/unpaired.yaml.
"""

from framework.architectures.translator import TranslatorSettings
from framework.config.dataset import UnpairedSettings
from framework.config.schema import Recipe
from framework.workloads.translation.settings import (
    CUTSettings,
    CycleGANSettings,
    Pix2PixSettings,
    TranslationSettings,
)
from framework.workloads.translation.workload import Translation

_SHARED = (TranslationSettings, TranslatorSettings, UnpairedSettings)
CYCLEGAN = Recipe("cyclegan", (*_SHARED, CycleGANSettings, CUTSettings))
PIX2PIX = Recipe("pix2pix", (*_SHARED, Pix2PixSettings))
