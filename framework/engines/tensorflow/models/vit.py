"""The Vision Transformer, which takes images of any size that is known when it is traced.

As under torch's autocast, matrix products have 16 bits in a mixed precision, and the rest has 32.
"""

from typing import Any

import keras
import tensorflow as tf

from framework.architectures.vit import NORM_EPSILON, TOKEN_STD, BlockLayout, ViTLayout, vit_layout
from framework.architectures.vit_published import read_published
from framework.config.network import ModelSettings
from framework.engines.tensorflow.models.attention import NoAutocast, dropout
from framework.engines.tensorflow.models.layers import Linear, widened
from framework.engines.tensorflow.models.norm import LayerNorm
from framework.engines.tensorflow.weights import import_weights


class ViT(NoAutocast):
    """Calling it turns images [B,H,W,3] into their class tokens [B,width]."""

    def __init__(self, model: ModelSettings, image_size: int, dtype: str | None = None) -> None:
        super().__init__(dtype)
        published = read_published(model) if model.pretrained else None
        self.layout = layout = vit_layout(published.model if published else model, image_size)
        self.out_features = layout.width
        self.stem = _Stem(layout)
        self.blocks = [Block(block) for block in layout.blocks]
        self.norm = layer_norm(layout.width, layout.epsilon)
        if published:
            import_weights(self, published.encoder)

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        return tf.cast(self._encode(self.stem(images), training, first=1)[:, 0], self.compute_dtype)

    def tokens(
        self, images: tf.Tensor, keep: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        """Return [B,prefix+K,width]. Given the indices `keep` [B,K], it sees only those patches."""
        return self._encode(self.stem(images, keep=keep), training)

    def _encode(self, x: tf.Tensor, training: bool, first: int | None = None) -> tf.Tensor:
        *others, last = self.blocks
        for block in others:
            x = block(x, training=training)
        return self.norm(last(x, first=first, training=training))


class Block(NoAutocast):
    """Pre-norm attention and MLP on [B,T,width]. With `first`, it gives only so many tokens."""

    def __init__(self, layout: BlockLayout) -> None:
        super().__init__()
        self.norm1, self.attn = layer_norm(layout.width, layout.epsilon), _Attention(layout)
        self.norm2, self.mlp = layer_norm(layout.width, layout.epsilon), _Mlp(layout)
        self.ls1, self.ls2 = _Residual(layout), _Residual(layout)

    def call(self, x: tf.Tensor, first: int | None = None, training: bool = False) -> tf.Tensor:
        x = tf.cast(x, self.variable_dtype)
        x = self.ls1(_first(x, first), self.attn(self.norm1(x), first=first), training=training)
        return self.ls2(x, self.mlp(self.norm2(x)), training=training)


def dense(inputs: int, outputs: int) -> Linear:
    return _Dense(inputs, outputs, values=_xavier(inputs, outputs))


def layer_norm(width: int, epsilon: float = NORM_EPSILON) -> LayerNorm:
    norm = LayerNorm(width, epsilon)
    norm.autocast = False
    return norm


def patchify(images: tf.Tensor, patch_size: int) -> tf.Tensor:
    """Cut [B,H,W,3] into whole patches [B,N,values], each ordered by row, column and channel."""
    rows, columns = (side // patch_size for side in images.shape[1:3])
    line = patch_size * images.shape[3]
    x = images[:, : rows * patch_size, : columns * patch_size]
    x = tf.transpose(tf.reshape(x, [-1, patch_size, columns, line]), [0, 2, 1, 3])
    return tf.reshape(x, [-1, rows * columns, patch_size * line])


class _Stem(NoAutocast):
    """Embeds the patches, adds their positions, and puts the class token and registers first."""

    def __init__(self, layout: ViTLayout) -> None:
        super().__init__()
        self.layout, width, size = layout, layout.width, layout.patch_size
        matrix = _xavier(3 * size**2, width)
        self.weight = self.new_weight("weight", tf.reshape(matrix, [size, size, 3, width]))
        self.bias = self.new_weight("bias", tf.zeros(width))
        positions = tf.constant(layout.initial_positions())
        self.pos_embed = self.new_weight("pos_embed", positions, autocast=False)
        self.cls_token = self._new_tokens("cls_token", 1)
        registers = layout.registers
        self.reg_token = self._new_tokens("reg_token", registers) if registers else None

    def _new_tokens(self, name: str, count: int) -> keras.Variable:
        normal = keras.initializers.RandomNormal(stddev=TOKEN_STD)
        values = normal((1, count, self.layout.width), "float32")
        return self.new_weight(name, values, autocast=False)

    def call(self, images: tf.Tensor, keep: tf.Tensor | None = None) -> tf.Tensor:
        patches = patchify(tf.cast(images, self.compute_dtype), self.layout.patch_size)
        learnt = tf.convert_to_tensor(self.pos_embed)
        positions = self._positions(learnt[0, 1:], *map(self.layout.grid, images.shape[1:3]))
        if keep is not None:  # a gather's gradient would be sparse, and sum in no fixed order
            chosen = tf.one_hot(keep, patches.shape[1], dtype=positions.dtype)
            patches, positions = tf.gather(patches, keep, batch_dims=1), _product(chosen, positions)
        weight, bias = (tf.cast(each.value, patches.dtype) for each in (self.weight, self.bias))
        x = _product(patches, tf.reshape(weight, [-1, self.layout.width]), bias)
        prefix = learnt[:, :1] + self.cls_token.value
        if self.reg_token is not None:
            prefix = tf.concat([prefix, self.reg_token.value], 1)
        prefix += tf.zeros([_sizes(x)[0], 1, 1], prefix.dtype)  # one for each image
        return tf.concat([prefix, tf.cast(x, prefix.dtype) + positions], 1)

    def _positions(self, table: tf.Tensor, rows: int, columns: int) -> tf.Tensor:
        learnt = self.layout.learnt_grid
        if rows == columns == learnt:
            return table
        down, across = (
            tf.constant(self.layout.interpolation(count), table.dtype) for count in (rows, columns)
        )
        table = tf.reshape(table, [learnt, learnt, -1])
        for matrix in (down, across):  # each resizes the first axis, which then becomes the second
            resized = matrix @ tf.reshape(table, [learnt, -1])
            table = tf.transpose(tf.reshape(resized, [-1, *table.shape[1:]]), [1, 0, 2])
        return tf.reshape(table, [rows * columns, -1])


class _Attention(NoAutocast):
    def __init__(self, layout: BlockLayout) -> None:
        super().__init__()
        self.heads, self.depth = layout.heads, layout.width // layout.heads
        self.qkv = dense(layout.width, 3 * layout.width)
        self.proj = dense(layout.width, layout.width)

    def call(self, x: tf.Tensor, first: int | None = None) -> tf.Tensor:
        queries, keys, values = tf.split(self.qkv(x), 3, axis=2)
        queries = _first(queries, first) * self.depth**-0.5
        scores = tf.matmul(self._split_heads(queries), self._split_heads(keys), transpose_b=True)
        weights = tf.cast(tf.nn.softmax(widened(scores)), values.dtype)
        context = tf.transpose(weights @ self._split_heads(values), [0, 2, 1, 3])
        return self.proj(tf.reshape(context, _sizes(queries)))

    def _split_heads(self, x: tf.Tensor) -> tf.Tensor:
        return tf.transpose(tf.reshape(x, [*_sizes(x)[:2], self.heads, self.depth]), [0, 2, 1, 3])


class _Mlp(NoAutocast):
    def __init__(self, layout: BlockLayout) -> None:
        super().__init__()
        self.fc1, self.fc2 = dense(layout.width, layout.hidden), dense(layout.hidden, layout.width)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        x = widened(self.fc1(x))
        return self.fc2(x * (0.5 + 0.5 * tf.math.erf(x * 0.5**0.5)))  # GELU


class _Residual(NoAutocast):
    """Adds a branch, after LayerScale and stochastic depth, which drops it for whole images."""

    def __init__(self, layout: BlockLayout) -> None:
        super().__init__()
        scales = tf.fill([layout.width], float(layout.layer_scale))
        scaled = layout.layer_scale > 0
        self.weight = self.new_weight("weight", scales, autocast=False) if scaled else None
        self.dropout = dropout(layout.drop_path)

    def call(self, x: tf.Tensor, branch: tf.Tensor, training: bool = False) -> tf.Tensor:
        branch = tf.cast(branch, x.dtype)
        if self.weight is not None:
            branch *= self.weight.value
        if training and self.trainable and self.dropout.rate:
            branch *= self.dropout(tf.ones([_sizes(x)[0], 1, 1], x.dtype), training=True)
        return x + branch


class _Dense(Linear):
    def call(self, x: tf.Tensor) -> tf.Tensor:
        return _product(x, self.weight, self.bias)


def _product(x: tf.Tensor, matrix: Any, bias: Any = None) -> tf.Tensor:
    """Multiply the last axis as one matrix. A batched product has a gradient for each image."""
    y = tf.matmul(tf.reshape(x, [-1, matrix.shape[0]]), matrix)
    y = y if bias is None else tf.nn.bias_add(y, bias)
    return tf.reshape(y, [*_sizes(x)[:-1], matrix.shape[1]])


def _first(x: tf.Tensor, count: int | None) -> tf.Tensor:
    return x if count is None else x[:, :count]


def _sizes(x: tf.Tensor) -> list[Any]:
    """Return the shape, with numbers wherever it is known."""
    return [tf.shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape)]


def _xavier(inputs: int, outputs: int) -> tf.Tensor:
    return keras.initializers.GlorotUniform()((inputs, outputs), "float32")
