"""The loops that one would write by hand in TensorFlow: a tape and Keras's AdamW, traced once."""

from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

from benchmarks.steps.recipe import settings_of
from framework.data.feed import Shard
from framework.engines.tensorflow.input.host_dataset import batch_spec
from framework.engines.tensorflow.losses.adversarial import exchange
from framework.engines.tensorflow.models import cyclegan, network, transformer
from framework.training.job import prepare

Step = Callable[[dict[str, tf.Tensor]], tf.Tensor]
Objective = Callable[[], tf.Tensor]


def train(recipe: str, overrides: tuple[str, ...] = ()) -> Iterator[list[float]]:
    """Yields each step's loss."""
    job = prepare(settings_of(recipe, "tensorflow", *overrides))
    feed, step = job.feed("train"), _STEPS[recipe](job.settings, job.workload.architecture)
    traced = tf.function(step, [batch_spec(feed, 1)], autograph=False)
    for batch in feed.batches(Shard(), threads=1, prefetch=2):
        yield [float(traced(batch))]


def _updater(settings: Any, *layers: keras.Layer) -> Callable[[Objective], tf.Tensor]:
    own, variables = settings.optimizer, [x for each in layers for x in each.trainable_variables]
    optimizer = keras.optimizers.AdamW(own.lr / 10, own.weight_decay, own.beta1, own.beta2)
    optimizer.build(variables)

    def update(objective: Objective) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = objective()
        optimizer.apply(tape.gradient(loss, variables), variables)
        return loss

    return update


def _errors(labels: tf.Tensor, logits: tf.Tensor, smoothing: float = 0.0) -> tf.Tensor:
    targets = tf.one_hot(labels, logits.shape[-1]) * (1 - smoothing) + smoothing / logits.shape[-1]
    return tf.nn.softmax_cross_entropy_with_logits(targets, logits)


def _simclr(settings: Any, architecture: Any) -> Step:
    net = network.build_network(architecture, 0)
    update = _updater(settings, net)

    def loss(batch: dict[str, tf.Tensor]) -> tf.Tensor:
        images = tf.reshape(batch["image"], (-1, *batch["image"].shape[2:]))
        _, z, logits = net.outputs(images, training=True)
        z, count = tf.math.l2_normalize(z, 1), images.shape[0]
        similarity = tf.matmul(z, z, transpose_b=True) / settings.task.temperature
        partners = tf.bitwise.bitwise_xor(tf.range(count), 1)
        contrast = _errors(partners, similarity - 1e9 * tf.eye(count))
        return tf.reduce_mean(contrast + _errors(tf.repeat(batch["label"], 2), logits))

    return lambda batch: update(lambda: loss(batch))


def _classify(settings: Any, architecture: Any) -> Step:
    net = network.build_network(architecture, 0)
    update = _updater(settings, net)

    def loss(batch: dict[str, tf.Tensor]) -> tf.Tensor:
        logits = net.logits(batch["image"], training=True)
        return tf.reduce_mean(_errors(batch["label"], logits, settings.task.label_smoothing))

    return lambda batch: update(lambda: loss(batch))


def _cyclegan(settings: Any, architecture: Any) -> Step:
    net: Any = cyclegan.build_network(architecture, 0)
    judges = {"a": net.discriminator_a, "b": net.discriminator_b}
    generators = _updater(settings, net.a2b, net.b2a)
    discriminators = _updater(settings, *judges.values())
    shape = settings.task.pool_size, *settings.train_size, 3
    pools = {x: tf.Variable(tf.zeros(shape)) for x in judges}

    def judged(images: dict[str, tf.Tensor], target: float) -> tf.Tensor:
        return sum(tf.reduce_mean(tf.square(d(images[x]) - target)) for x, d in judges.items())

    def step(batch: dict[str, tf.Tensor]) -> tf.Tensor:
        fakes: dict[str, tf.Tensor] = {}

        def generate() -> tf.Tensor:
            fakes.update(a=net.b2a(batch["b"]), b=net.a2b(batch["a"]))
            back = {"a": net.b2a(fakes["b"]), "b": net.a2b(fakes["a"])}
            cycle = sum(tf.reduce_mean(tf.abs(back[x] - batch[x])) for x in back)
            return judged(fakes, 1) + settings.task.cycle_weight * cycle

        loss = generators(generate)
        shown = {x: exchange(pool, fakes[x], batch[f"pool_{x}"]) for x, pool in pools.items()}
        discriminators(lambda: judged(batch, 1) + judged(shown, 0))
        return loss

    return step


def _seq2seq(settings: Any, architecture: Any) -> Step:
    net = transformer.build_network(architecture, 0)
    update = _updater(settings, net)

    def loss(batch: dict[str, tf.Tensor]) -> tf.Tensor:
        logits = net(batch["inputs"], batch["lengths"], batch["targets"], training=True)
        real = tf.cast(batch["targets"] != 0, tf.float32)
        errors = _errors(batch["targets"], logits, settings.task.label_smoothing)
        return tf.reduce_sum(errors * real) / tf.reduce_sum(real)

    return lambda batch: update(lambda: loss(batch))


_STEPS = {"simclr": _simclr, "classify": _classify, "cyclegan": _cyclegan, "seq2seq": _seq2seq}
