"""An encoder with its projection head and linear classifier."""

from itertools import pairwise

from torch import Tensor, nn

from framework.architectures.resnet import HEAD_STD, head_widths
from framework.config.network import Architecture, HeadSettings
from framework.engines.lightning.models.encoders import build_encoder
from framework.engines.lightning.models.layers import Linear
from framework.engines.lightning.models.norm import BatchNorm
from framework.engines.lightning.models.seeding import built


class ProjectionHead(nn.Module):
    """Maps features to the list [features, layer 1, ..., projection], whose widths are `widths`."""

    def __init__(self, head: HeadSettings, in_features: int, global_bn: bool = True) -> None:
        super().__init__()
        self.widths = head_widths(head, in_features)
        self.blocks = nn.ModuleList(
            _HeadLayer(inputs, outputs, global_bn, hidden=index < len(self.widths) - 2)
            for index, (inputs, outputs) in enumerate(pairwise(self.widths))
        )

    def forward(self, features: Tensor) -> list[Tensor]:
        activations = [features]
        for block in self.blocks:
            activations.append(block(activations[-1]))
        return activations


class _HeadLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int, global_bn: bool, hidden: bool) -> None:
        super().__init__()
        self.hidden = hidden
        self.linear = Linear(inputs, outputs, bias=False, std=HEAD_STD)
        self.norm = BatchNorm(outputs, global_bn, shift=hidden)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(self.linear(x))
        return x.relu() if self.hidden else x


class Network(nn.Module):
    """Calling it turns images [B,3,H,W] into the encoder's features [B,D]."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        model, classes = architecture.model, architecture.num_classes
        self.selector = architecture.head.selector
        self.encoder = build_encoder(model, architecture.image_size)
        self.head = ProjectionHead(architecture.head, self.encoder.out_features, model.global_bn)
        width = self.head.widths[self.selector]
        self.classifier = self._new_classifier(width, classes) if classes else None

    def _new_classifier(self, width: int, classes: int) -> nn.Module:
        """An encoder may bring its own, from a method `make_classifier(width, classes)`."""
        make = getattr(self.encoder, "make_classifier", None)
        own: nn.Module | None = make(width, classes) if make else None
        return Linear(width, classes, std=HEAD_STD) if own is None else own

    def forward(self, images: Tensor) -> Tensor:
        return self.encoder(images)

    def logits(self, images: Tensor) -> Tensor:
        """Return the logits [B,classes], whose gradient reaches the encoder."""
        if self.classifier is None:
            raise ValueError("This network has no classifier.")
        return self.classifier(self.classifier_input(images))

    def classifier_input(self, images: Tensor) -> Tensor:
        x = self.encoder(images)
        for block in self.head.blocks[: self.selector % len(self.head.widths)]:
            x = block(x)
        return x

    def outputs(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """Return (features, projection, logits). The logits' gradient stops at the classifier."""
        activations = self.head(self.encoder(images))
        selected = activations[self.selector].detach()
        logits = None if self.classifier is None else self.classifier(selected)
        return activations[0], activations[-1], logits


def build_network(architecture: Architecture, seed: int, precision: str = "float32") -> Network:
    """Build a network whose weights depend on `seed` alone. Autocast is left to the caller."""
    return built(lambda: Network(architecture), seed, precision)
