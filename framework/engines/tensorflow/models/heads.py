"""The heads that self-supervised methods train beside the network."""

from itertools import pairwise

import tensorflow as tf

from framework.architectures.heads import DecoderLayout, MLPLayout
from framework.engines.tensorflow.distributed import replica_mean
from framework.engines.tensorflow.models.attention import NoAutocast
from framework.engines.tensorflow.models.layers import BuiltLayer, Linear, unit, widened
from framework.engines.tensorflow.models.norm import BatchNorm
from framework.engines.tensorflow.models.vit import Block, dense, layer_norm


class MLP(BuiltLayer):
    """A projector or a predictor, on [...,D]."""

    def __init__(self, layout: MLPLayout, global_bn: bool) -> None:
        super().__init__()
        widths, self.batch_norm = layout.widths, layout.batch_norm
        self.dense = [Linear(*x, not self.batch_norm, values=tf.zeros(x)) for x in pairwise(widths)]
        self.norms = [BatchNorm(x, global_bn) for x in widths[1:-1] if self.batch_norm]
        plain = layout.standardised
        self.last_norm = BatchNorm(widths[-1], global_bn, False, None) if plain else None

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        x = tf.reshape(inputs, [-1, inputs.shape[-1]])
        for index, layer in enumerate(self.dense[:-1]):
            x = layer(x)
            x = tf.nn.relu(self.norms[index](x, training=training)) if self.batch_norm else _gelu(x)
        x = self.dense[-1](x)
        if self.last_norm is not None:
            x = self.last_norm(x, training=training)
        return _like(x, inputs)


class Prototypes(BuiltLayer):
    """DINO's last layer: the cosines of its input [...,D] with so many learnt directions."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.weight = self.new_weight("weight", tf.zeros([width, count]), autocast=False)

    def call(self, x: tf.Tensor, frozen: tf.Tensor | None = None) -> tf.Tensor:
        weight = tf.convert_to_tensor(self.weight)
        if frozen is not None:
            weight = tf.where(frozen, tf.stop_gradient(weight), weight)
        rows = tf.cast(unit(tf.reshape(x, [-1, x.shape[-1]])), x.dtype)
        return _like(rows @ tf.cast(unit(weight, axis=0), x.dtype), x)


class Center(BuiltLayer):
    """Holds a moving average of the global batch's mean logits, which moves once in a step."""

    def __init__(self, width: int, momentum: float, micro_batches: int) -> None:
        super().__init__()
        self.momentum, self.micro_batches = momentum, micro_batches
        # The second is the sum of this step's means so far, one for each micro-batch.
        self.value, self.pending = (
            self.new_weight(name, tf.zeros(width), trainable=False, autocast=False)
            for name in ("value", "pending")
        )

    def observe(self, logits_nVK: tf.Tensor) -> None:
        mean = tf.reduce_mean(widened(tf.stop_gradient(logits_nVK)), [0, 1])
        self.pending.value.assign_add(replica_mean(mean))

    def move(self) -> None:
        value, pending = self.value.value, self.pending.value
        value.assign_add((1 - self.momentum) * (pending / self.micro_batches - value))
        pending.assign(tf.zeros_like(pending))


class MaskedDecoder(NoAutocast):
    """MAE's decoder. Attention ignores the order of tokens, so they are never put back in it."""

    def __init__(self, layout: DecoderLayout) -> None:
        super().__init__()
        self.layout, width = layout, layout.block.width
        self.embed = dense(layout.inputs, width)
        self.mask_token = self.new_weight("mask_token", tf.zeros([1, 1, width]), autocast=False)
        self.blocks = [Block(layout.block) for _ in range(layout.depth)]
        self.norm, self.predict = layer_norm(width), dense(width, layout.outputs)

    def call(self, tokens: tf.Tensor, visible: tf.Tensor, hidden: tf.Tensor) -> tf.Tensor:
        """Predict the patches `hidden` [B,H] from the prefix tokens and those of `visible`."""
        seen = widened(self.embed(tokens))
        positions = tf.constant(self.layout.positions(), seen.dtype)
        prefix = tokens.shape[1] - visible.shape[1]
        seen += tf.pad(tf.gather(positions, visible), [[0, 0], [prefix, 0], [0, 0]])
        x = tf.concat([self.mask_token.value + tf.gather(positions, hidden), seen], 1)
        *others, last = self.blocks
        for block in others:
            x = block(x)
        return self.predict(self.norm(last(x, first=hidden.shape[1])))


def _gelu(x: tf.Tensor) -> tf.Tensor:
    wide = widened(x)  # TensorFlow's own rounds its constant to float32
    return tf.cast(wide * (0.5 + 0.5 * tf.math.erf(wide * 0.5**0.5)), x.dtype)


def _like(rows: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
    """Give `rows` [N,D] the leading axes of `inputs` again."""
    return tf.reshape(rows, [-1, *inputs.shape[1:-1], rows.shape[1]])
