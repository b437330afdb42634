"""CycleGAN: two generators learn to fool two discriminators, and to undo each other."""

import tensorflow as tf

from framework.architectures.translator import DIRECTIONS
from framework.engines.tensorflow.tasks.adversarial import Adversarial, distance
from framework.engines.tensorflow.tasks.protocol import Tensors
from framework.workloads.translation.settings import CycleGANSettings


class CycleGAN(Adversarial):
    settings: CycleGANSettings

    def generate(self, batch: Tensors) -> Tensors:
        settings, outputs, weighted = self.settings, {}, []
        for direction, (source, target) in DIRECTIONS.items():
            outputs[target] = fake = self.run(direction, batch[source])
            adversarial_loss = self.adversarial_loss(batch, target, fake)
            cycle = distance(self.run(f"{target}2{source}", fake), batch[source])
            outputs |= {f"adversarial_{direction}": adversarial_loss, f"cycle_{source}": cycle}
            weighted += [adversarial_loss, settings.cycle_weight * cycle]
            if settings.identity_weight:
                change = distance(self.run(direction, batch[target]), batch[target])
                outputs[f"identity_{target}"] = change
                weighted.append(settings.identity_weight * change)
        return {"loss": tf.add_n(weighted)} | outputs
