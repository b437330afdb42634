import numpy as np
import pytest
import torch
from lightning.pytorch import LightningDataModule, LightningModule, Trainer

import framework
from tests.launching import TINY

pytestmark = pytest.mark.slow


class Collector(LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))
        self.trained, self.validated = [], []

    def training_step(self, batch):
        self.trained.append(batch)
        return self.weight * batch["image"].mean()

    def validation_step(self, batch):
        self.validated += batch["id"][batch["mask"]].tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def test_a_users_own_trainer_gets_the_runs_batches_channels_first():
    settings = framework.compose("simclr", [*TINY, "steps=16"])
    data, model = framework.datamodule(settings), Collector()
    assert isinstance(data, LightningDataModule)
    assert (len(data.train_dataloader()), len(data.val_dataloader())) == (8, 2)
    Trainer(accelerator="cpu", max_epochs=2, barebones=True).fit(model, datamodule=data)
    for batch, expected in zip(model.trained, framework.batches(settings), strict=True):
        assert batch["image"].shape == (12, 2, 3, 12, 12)
        np.testing.assert_array_equal(batch["image"], expected["image"].transpose(0, 1, 4, 2, 3))
        np.testing.assert_array_equal(batch["label"], expected["label"])
    assert model.validated == 2 * list(range(20))
