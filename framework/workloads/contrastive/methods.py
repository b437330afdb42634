"""The workloads of the methods that need other than two views of unlabelled images."""

from dataclasses import replace
from typing import Any

import numpy as np

from framework.architectures.encoders import abilities
from framework.architectures.vit import vit_layout
from framework.arrays import Arrays
from framework.config.values import require
from framework.data.feed import Stream
from framework.errors import UserError
from framework.evaluation import pictures
from framework.evaluation.figures import Picture
from framework.evaluation.reconstruction import reconstruction_panels
from framework.runs.lineage import source_runs
from framework.runs.weights import weights_digest
from framework.workloads.contrastive.settings import (
    DistillFeaturesSettings,
    MAESettings,
    PretrainSettings,
    SupConSettings,
)
from framework.workloads.contrastive.teacher import read_teacher
from framework.workloads.contrastive.workload import Contrastive, Pretraining

_RECONSTRUCTIONS = 8


class SupervisedContrastive(Contrastive):
    """Gives two views of each image, for a loss that reads labels."""

    def __init__(self, settings: PretrainSettings) -> None:
        super().__init__(settings)
        assert isinstance(settings.task, SupConSettings)
        if settings.task.use_labels and len(self.classes) < 2:
            raise UserError(
                f"task={settings.task.name} needs two or more classes, and the training split of "
                f"dataset={settings.dataset.name} has {len(self.classes)}.\n"
                "Put each class's images in a folder of its own, or use task=simclr."
            )


class MultiCrop(Pretraining):
    """Gives two global views of each image, and any smaller ones as `local_image`."""

    def __init__(self, settings: PretrainSettings) -> None:
        model, patch = settings.model, 1
        if abilities(model).has_tokens:
            patch = vit_layout(model, settings.image_size).patch_size
        super().__init__(settings, views=2, extra_views=("local_image",), side_multiple=patch)


class MaskedImages(Pretraining):
    """Gives one view of each image, and a random order of its patches as `patch_order`."""

    def __init__(self, settings: PretrainSettings) -> None:
        assert isinstance(settings.task, MAESettings)
        self._masking, size = settings.task, settings.image_size
        layout = vit_layout(settings.model, size)
        wanted = f"a multiple of the model's patches of {layout.patch_size} px"
        require(size % layout.patch_size == 0, "image_size", size, wanted)
        self._patches = count = layout.grid(size) ** 2
        wanted = f"one that shows some of the {count} patches, and hides some"
        shows_some = 0 < self._masking.visible(count) < count
        require(shows_some, "task.mask_ratio", self._masking.mask_ratio, wanted)
        super().__init__(settings, views=None, patches=count)

    def eval_feeds(self) -> dict[str, Stream]:
        feeds = super().eval_feeds()
        if feeds:
            feed = self.one_pass((self.splits.eval or self.splits.train).sample(_RECONSTRUCTIONS))
            feeds["masked"] = replace(feed, policy=replace(feed.policy, patches=self._patches))
        return feeds

    def condense(self, name: str, batch: Arrays) -> Arrays:
        return batch if name == "masked" else super().condense(name, batch)

    def _pictures(self, outputs: dict[str, Arrays]) -> list[Picture]:
        masked, task = outputs["masked"], self._masking
        hidden = masked["patch_order"][:, task.visible(self._patches) :]
        grey = (0.5 - self.eval_policy.moments[0]) / self.eval_policy.moments[1]
        panels = reconstruction_panels(
            masked["patches"], masked["predicted"], hidden, grey, task.normalize_targets
        )
        caption = "Images as the encoder sees them, filled in by the decoder, and whole."
        if task.normalize_targets:
            caption += " Each predicted patch is given its true mean and contrast."
        sheet = pictures.view_sheet(self.eval_policy.to_display(np.stack(panels, 1)))
        return [Picture("reconstructions", caption, sheet), *super()._pictures(outputs)]


class FeatureDistillation(Pretraining):
    """Gives one view of each image, which the student and the teacher both see."""

    def __init__(self, settings: PretrainSettings) -> None:
        assert isinstance(settings.task, DistillFeaturesSettings)
        if not settings.task.public_teacher:
            read_teacher(settings)  # to refuse it before any data is read
        super().__init__(settings, views=None)

    def weights_identity(self) -> dict[str, Any]:
        run = source_runs(self.settings).get("task.teacher")  # its weights count, not its path
        return super().weights_identity() | ({"task.teacher": weights_digest(run)} if run else {})
