"""Sequence to sequence: predict each target token from the input and the tokens before it."""

from torch import Tensor

from framework.architectures.transformer import TransformerArchitecture
from framework.config.schema import Settings
from framework.data.text.sequences import swapped
from framework.data.text.vocabulary import PAD
from framework.engines.lightning.distributed import replica_count
from framework.engines.lightning.losses.tokens import smoothed_cross_entropy
from framework.engines.lightning.models.transformer import Transformer, build_network
from framework.engines.lightning.tasks.protocol import Group, Task, Tensors, Update
from framework.workloads.decay import decayed_names
from framework.workloads.sequences.settings import Seq2SeqSettings


class Seq2Seq(Task):
    network: Transformer

    def __init__(self, settings: Settings, architecture: TransformerArchitecture) -> None:
        assert isinstance(settings.task, Seq2SeqSettings)
        self.network = build_network(architecture, settings.seed, settings.precision)
        parameters = {name: x for name, x in self.network.named_parameters() if x.requires_grad}
        self.groups = {"main": Group(parameters, decayed_names(parameters, self.network))}
        self.smoothing, self.micro_batches = settings.task.label_smoothing, settings.micro_batches

    def step(self, batch: Tensors, update: Update) -> Tensors:
        return update(lambda: self._objective(batch), "main")

    def _objective(self, batch: Tensors) -> Tensors:
        logits, targets, padding = _logits(self.network, batch)
        total = smoothed_cross_entropy(logits, targets, self.smoothing, padding).sum()
        # The runner averages over these shares, which leaves the mean over all the step's tokens.
        shares = replica_count() * self.micro_batches
        return {"loss": total * shares / batch["tokens"][0]}

    def infer(self, batch: Tensors) -> Tensors:
        return teacher_forced(self.network, batch)


def teacher_forced(network: Transformer, batch: Tensors) -> Tensors:
    """Return each target's negative log-likelihood, and its count of correct argmax tokens."""
    logits, targets, padding = _logits(network, batch)
    nll = smoothed_cross_entropy(logits, targets, padding=padding)
    correct = (logits.argmax(-1) == targets) & (targets != padding)
    return {"nll": nll.sum(1), "correct": correct.sum(1)}


def _logits(network: Transformer, batch: Tensors) -> tuple[Tensor, Tensor, int]:
    """Return the logits, and the targets and the padding in the network's own ids."""
    inputs, targets = batch["inputs"], batch["targets"]
    if (padding := getattr(network, "padding_id", PAD)) != PAD:
        inputs, targets = swapped(inputs, padding), swapped(targets, padding)
    return network(inputs, batch["lengths"], targets), targets.long(), padding
