"""One encoder and one projector for both views, as in SupCon, Barlow Twins and VICReg."""

from framework.config.network import Architecture
from framework.engines.lightning.models.heads import MLP
from framework.engines.lightning.tasks.pretraining import Pretraining, each_view
from framework.engines.lightning.tasks.protocol import ContrastiveTask, Tensors
from framework.workloads.contrastive.settings import ProjectingSettings
from framework.workloads.encoders.settings import EncoderSettings


class Projecting(Pretraining, ContrastiveTask):
    """Gives `criterion` the `projections` [n,2,D] of the whole batch."""

    settings: ProjectingSettings
    projector: MLP

    def __init__(self, settings: EncoderSettings, architecture: Architecture) -> None:
        super().__init__(settings, architecture)
        self.projector = self.add_mlp("projector", self.settings.projector_layout(self.width))

    def embed(self, batch: Tensors) -> Tensors:
        features = each_view(self.network, batch["image"])
        return {"projections": self.projector(features)} | self.probe(features)
