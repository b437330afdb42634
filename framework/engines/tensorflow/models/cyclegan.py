"""The generators and PatchGAN discriminators of CycleGAN, CUT and pix2pix."""

from collections.abc import Callable, Collection, Iterator

import keras
import numpy as np
import tensorflow as tf

from framework.architectures import translator
from framework.architectures.translator import (
    Statistics,
    TranslatorArchitecture,
    TranslatorSettings,
    UnitLayout,
)
from framework.augment.operations.photometric import LUMA_WEIGHTS
from framework.config.values import check_choice
from framework.engines.tensorflow.models.attention import dropout
from framework.engines.tensorflow.models.layers import BuiltLayer
from framework.engines.tensorflow.models.norm import (
    BatchNorm,
    InstanceNorm,
    LayerNorm,
    normalising_alike,
)
from framework.engines.tensorflow.models.seeding import seeded
from framework.targets import locate

_NORMS = {"instance": InstanceNorm, "batch": BatchNorm, "layer": LayerNorm}
_ACTIVATIONS: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
    "relu": tf.nn.relu,
    # tf.nn's keeps its slope in float32.
    "leaky": lambda x: tf.where(x > 0, x, translator.LEAK * x),
    "none": tf.identity,
}


class Convolution(BuiltLayer):
    """Pads as torch does: equally on both sides, whatever the stride."""

    def __init__(self, layout: UnitLayout) -> None:
        super().__init__()
        self.layout = layout
        channels = (layout.inputs, layout.outputs)
        shape = (layout.kernel, layout.kernel, *channels[:: -1 if layout.transposed else 1])
        values = keras.initializers.RandomNormal(stddev=layout.std)(shape, "float32")
        self.weight = self.new_weight("weight", values)
        self.bias = self.new_weight("bias", tf.zeros(layout.outputs)) if layout.bias else None

    def call(self, x: tf.Tensor) -> tf.Tensor:
        layout, weight = self.layout, tf.convert_to_tensor(self.weight)
        margins = [[0, 0], [layout.padding] * 2, [layout.padding] * 2, [0, 0]]
        if layout.transposed:
            rows, height, width = (x.shape[axis] or tf.shape(x)[axis] for axis in range(3))
            shape = [rows, 2 * height, 2 * width, layout.outputs]
            y = tf.nn.conv2d_transpose(x, weight, shape, layout.stride, margins)
        elif layout.reflect:
            y = tf.nn.conv2d(tf.pad(x, margins, "REFLECT"), weight, layout.stride, "VALID")
        else:
            y = tf.nn.conv2d(x, weight, layout.stride, margins)
        return y if self.bias is None else tf.nn.bias_add(y, self.bias)


class Unit(BuiltLayer):
    def __init__(self, layout: UnitLayout) -> None:
        super().__init__()
        self.conv = Convolution(layout)
        norm = _NORMS.get(layout.norm)
        self.norm = norm(layout.outputs) if norm else None
        self.activation = layout.activation
        self.dropout = dropout(layout.dropout) if layout.dropout else None

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.finish(self.conv(x), training)

    def finish(self, x: tf.Tensor, training: bool) -> tf.Tensor:
        if self.norm is not None:
            x = self.norm(x, training=training)
        x = _ACTIVATIONS[self.activation](x)
        return x if self.dropout is None else self.dropout(x, training=training)


def _sequential(units: list[Unit], x: tf.Tensor, training: bool) -> tf.Tensor:
    for unit in units:
        x = unit(x, training=training)
    return x


class Generator(BuiltLayer):
    """Maps images [B,H,W,inputs] to images [B,H,W,outputs], both from -1 to 1."""

    def __init__(
        self, model: TranslatorSettings, inputs: int, outputs: int, dtype: str | None = None
    ) -> None:
        super().__init__(dtype)
        layout = translator.generator_layout(model, inputs, outputs)
        self.skip, self.is_unet = model.skip, model.generator == "unet"
        self.output_channels = outputs
        self.down = [Unit(each) for each in layout.down]
        self.blocks = [[Unit(each) for each in block] for block in layout.blocks]
        self.up = [Unit(each) for each in layout.up]

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        x, earlier = images, []
        for index, unit in enumerate(self.down):
            earlier += [tf.nn.relu(x)] if self.is_unet and index else []
            x = unit(x, training=training)
        for block in self.blocks:
            x += _sequential(block, x, training)
        for unit in self.up:
            x = unit(x, training=training)
            x = tf.concat([earlier.pop(), x], 3) if earlier else x
        if self.skip:
            x += tf.atanh(translator.SKIP_SCALE * with_channels(images, self.output_channels))
        return tf.tanh(x)

    def features(self, images: tf.Tensor, stages: Collection[int]) -> list[tf.Tensor]:
        """Return the maps of these stages of a `Tap`, as in training, and compute no later one."""
        maps = zip(range(max(stages) + 1), self._stages(images), strict=False)
        return [x for stage, x in maps if stage in stages]

    def _stages(self, x: tf.Tensor) -> Iterator[tf.Tensor]:
        yield x
        for unit in self.down:
            yield (x := unit.conv(x))
            x = unit.finish(x, training=True)
        for block in self.blocks:
            yield (x := x + _sequential(block, x, training=True))


def with_channels(images: tf.Tensor, channels: int) -> tf.Tensor:
    """Repeat grey, or take the luma of colours."""
    if images.shape[3] == 3 and channels == 1:
        return tf.reduce_sum(images * LUMA_WEIGHTS, 3, keepdims=True)
    return tf.tile(images, [1, 1, 1, channels // images.shape[3]])


class Head(BuiltLayer):
    """CUT's MLP, from [B,H,W,inputs] to [B,H,W,width]."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.units = [Unit(each) for each in translator.head_layout(inputs, width)]

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return _sequential(self.units, x, training=True)


class Discriminator(BuiltLayer):
    """Maps images [B,H,W,inputs] to a logit for each patch, [B,h,w,1]."""

    def __init__(self, model: TranslatorSettings, inputs: int) -> None:
        super().__init__()
        self.units = [Unit(each) for each in translator.discriminator_layout(model, inputs)]

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        return _sequential(self.units, images, training)


class Translator(keras.Model):
    """Calling it translates. `discriminator_a` tells real images of domain A from fakes."""

    def __init__(self, architecture: TranslatorArchitecture) -> None:
        super().__init__()
        model, channels = architecture.model, architecture.channels
        generator = locate(model._target_, "model._target_", "tensorflow")
        self.directions = tuple(architecture.directions)
        for direction, (source, target) in architecture.routes.items():
            made = generator(model, channels(source), channels(target), self.dtype_policy.name)
            setattr(self, direction, made)
        for direction, (source, _) in architecture.routes.items():
            if not (each := getattr(self, direction)).built:
                each(keras.Input((architecture.height, architecture.width, channels(source))))
        for domain, inputs in architecture.judged.items():
            setattr(self, f"discriminator_{domain}", Discriminator(model, inputs))
        if width := architecture.projection:
            self.heads = [Head(x.channels, width) for x in translator.taps(model, channels("a"))]
        self.built = True

    def call(self, images: tf.Tensor, direction: str = "a2b", training: bool = False) -> tf.Tensor:
        check_choice("direction", direction, self.directions)
        return getattr(self, direction)(images, training=training)

    def translate(
        self, images: np.ndarray, direction: str, statistics: Statistics | None = None
    ) -> np.ndarray:
        """Translate arrays, in evaluation mode."""
        with normalising_alike(statistics):
            translated = self(tf.constant(images), direction=direction, training=False)
        return tf.cast(translated, self.variable_dtype).numpy()


def build_network(
    architecture: TranslatorArchitecture, seed: int, precision: str = "float32"
) -> Translator:
    """Build all the networks in the caller's strategy scope. `seed` alone decides the weights."""
    with seeded(seed, precision):
        return Translator(architecture)
