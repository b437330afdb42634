"""Tandem's DataModule under a Trainer of your own. The arguments are those of recipes.classify."""

import sys

import lightning
import torch
from torch import Tensor, nn
from torch.nn import functional

import framework


class Classifier(lightning.LightningModule):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.net = nn.Sequential(
            nn.Conv2d(3, 32, 3, padding=1),
            nn.ReLU(),
            nn.AdaptiveAvgPool2d(4),
            nn.Flatten(),
            nn.Linear(32 * 4 * 4, classes),
        )
        self.tally = torch.zeros(2)  # right, and seen

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.01)

    def training_step(self, batch: dict[str, Tensor]) -> Tensor:
        return functional.cross_entropy(self.net(batch["image"]), batch["label"])

    def validation_step(self, batch: dict[str, Tensor]) -> None:
        right = self.net(batch["image"]).argmax(1) == batch["label"]
        real = batch["mask"]  # the last batch is padded, so that all devices take the same steps
        self.tally += torch.stack([right[real].sum(), real.sum()]).cpu()

    def on_validation_epoch_end(self) -> None:
        right, seen = self.trainer.strategy.reduce(self.tally.to(self.device), reduce_op="sum")
        self.print(f"Accuracy: {right / seen:.1%} of {seen:.0f} images")
        self.tally = torch.zeros(2)


def main() -> None:
    settings = framework.compose("classify", sys.argv[1:])
    lightning.seed_everything(settings.seed, verbose=False)
    trainer = lightning.Trainer(
        max_epochs=5,
        devices=settings.hardware.devices or 1,  # each process gets its slice of every batch
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    model = Classifier(len(framework.classes(settings)))
    trainer.fit(model, datamodule=framework.datamodule(settings))


if __name__ == "__main__":
    main()
