"""The networks and images of test_portable_weights.py, and its TensorFlow half as a program."""

import sys
from pathlib import Path

import numpy as np

from framework.config.network import Architecture, HeadSettings, ModelSettings
from framework.config.optimizer import OptimizerSettings
from framework.runs.weights import PortableWeights, read_weights, save_weights

# Between them the sizes give each pooling and strided layer an odd and an even side.
CASES = {
    name: Architecture(ModelSettings(name=name, **model), size, 3, HeadSettings(layers=layers))
    for name, model, size, layers in [
        ("resnet18", {"depth": 18}, 16, 3),
        ("resnet50", {"depth": 50}, 40, 1),
        ("resnet50_sk", {"depth": 50, "width": 0.25, "sk_ratio": 0.0625}, 41, 2),
        ("resnet18_se", {"depth": 18, "width": 0.25, "se_ratio": 0.25}, 35, 2),
        ("resnet10_d_se", {"depth": 10, "width": 0.3, "sk_ratio": 0.1, "se_ratio": 0.1}, 36, 2),
    ]
}
GRADIENT_CASES = ("resnet50_sk", "resnet10_d_se")
OPTIMIZER = OptimizerSettings(name="sgd", lr=0.05)
STEPS = 2


def images(architecture, seed):
    size = architecture.image_size
    return np.random.default_rng(seed).random((8, size, size, 3), np.float32)


def save(path, arrays, architecture):
    save_weights(path, PortableWeights(arrays, architecture, {}, ("a", "b", "c")))


def run_tensorflow(folder):
    import tensorflow as tf

    from framework.engines.tensorflow import weights
    from framework.engines.tensorflow.losses import nt_xent
    from framework.engines.tensorflow.models.network import build_network
    from framework.engines.tensorflow.optimizers import build_optimizer

    def gradients(network, batch):
        with tf.GradientTape() as tape:
            _, projection, logits = network.outputs(tf.constant(batch), training=True)
            loss = nt_xent(*tf.split(projection, 2), 0.5)[0] + tf.reduce_mean(logits**2)
        return tape.gradient(loss, weights.named_variables(network, trainable_only=True))

    for name, architecture in CASES.items():
        probe = tf.constant(images(architecture, STEPS))
        network = build_network(architecture, 1)
        if name == "resnet18":
            save(folder / "initial", weights.export_weights(network), architecture)
        optimizer = build_optimizer(OPTIMIZER, weights.named_variables(network, True), ())
        for step in range(STEPS):
            optimizer.apply(gradients(network, images(architecture, step)), OPTIMIZER.lr)
        save(folder / f"{name}.tensorflow", weights.export_weights(network), architecture)
        features = {"tensorflow": network(probe)}

        arrays = read_weights(folder / f"{name}.lightning").arrays
        weights.import_weights(network, arrays)
        np.savez(folder / f"{name}.features.npz", **features, lightning=network(probe))

        if name in GRADIENT_CASES:
            network = build_network(architecture, 1, "float64")
            weights.import_weights(network, arrays)
            found = {k: weights.to_portable(k, g) for k, g in gradients(network, probe).items()}
            np.savez(folder / f"{name}.float64.npz", **weights.export_weights(network) | found)
    assert "torch" not in sys.modules


if __name__ == "__main__":
    run_tensorflow(Path(sys.argv[1]))
