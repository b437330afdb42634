"""The sizes of a Vision Transformer's layers, and the fixed tables of its positions."""

from dataclasses import asdict, dataclass, fields, replace

import numpy as np

from framework.config.bounds import Count, Index, Invalid, NonNegative, Positive, parse
from framework.config.network import ModelSettings
from framework.config.values import applies_only, not_allowed, require
from framework.errors import UserError

NORM_EPSILON = 1e-6
TOKEN_STD = 0.02  # of the initial class token and registers
_PATCH_SIZES = {8: 2, 32: 4, 96: 8}  # up to this image size: the default
_USUAL_PATCH_SIZE = 16


@dataclass(frozen=True)
class ViTOptions:
    """A ViT's `model.options`: the details in which published ones differ."""

    mlp_ratio: Positive = 4.0
    layer_scale: NonNegative = 0.0  # where LayerScale starts; 0 leaves it out
    registers: Index = 0
    epsilon: Positive = NORM_EPSILON
    grid: Count | None = None  # learnt positions along a side; unset: one for each patch
    antialias: bool = True  # when the positions are interpolated


@dataclass(frozen=True)
class BlockLayout:
    width: int
    heads: int
    hidden: int  # the MLP's width
    drop_path: float = 0.0
    layer_scale: float = 0.0
    epsilon: float = NORM_EPSILON


@dataclass(frozen=True)
class ViTLayout:
    patch_size: int
    width: int
    blocks: tuple[BlockLayout, ...]
    registers: int
    epsilon: float
    learnt_grid: int  # positions along a side
    antialias: bool

    @property
    def prefix_tokens(self) -> int:
        """Count the tokens before the patches: the class token, and then the registers."""
        return 1 + self.registers

    def grid(self, side: int) -> int:
        """Count the whole patches along a side of so many pixels."""
        return side // self.patch_size

    def initial_positions(self) -> np.ndarray:
        """Return [1,1+N,width]: zeros for the class token, and then the patches' sines."""
        table = sincos_positions(self.learnt_grid, self.width)
        return np.pad(table, [(1, 0), (0, 0)])[None].astype(np.float32)

    def interpolation(self, grid: int) -> np.ndarray:
        """Return the matrix [grid,learnt_grid] that resizes the positions along one side."""
        return bicubic_matrix(self.learnt_grid, grid, self.antialias)


def vit_layout(model: ModelSettings, image_size: int) -> ViTLayout:
    """Lay out the ViT for these settings."""
    model.check()
    for key in ("stem", "sk_ratio", "se_ratio"):
        applies_only("ResNets", f"model.{key}", getattr(model, key), getattr(ModelSettings, key))
    require(model.depth > 0, "model.depth", model.depth, "the number of blocks, at least 1")
    require(model.heads > 0, "model.heads", model.heads, "at least 1")
    wanted = f"a multiple of 4 and of model.heads={model.heads}: a ViT's width is that of a token"
    require(model.width % 4 == model.width % model.heads == 0, "model.width", model.width, wanted)
    default = next((x for most, x in _PATCH_SIZES.items() if image_size <= most), _USUAL_PATCH_SIZE)
    patch_size = model.patch_size or min(default, image_size)
    if patch_size > image_size:
        raise UserError(
            f"Images of {image_size} px are smaller than model.patch_size={patch_size}.\n"
            "Use a larger image_size or smaller patches."
        )
    options, width = vit_options(model), int(model.width)
    hidden = max(round(width * options.mlp_ratio), 1)
    blocks = tuple(
        BlockLayout(width, model.heads, hidden, rate, options.layer_scale, options.epsilon)
        for rate in np.linspace(0, model.drop_path, model.depth).tolist()
    )
    grid = options.grid or image_size // patch_size
    return ViTLayout(
        patch_size, width, blocks, options.registers, options.epsilon, grid, options.antialias
    )


def vit_options(model: ModelSettings) -> ViTOptions:
    try:
        options: ViTOptions = parse(ViTOptions, model.options or {})
    except Invalid as error:
        known = f"one of a ViT's options: {', '.join(each.name for each in fields(ViTOptions))}"
        wanted = known if error.kind == "unknown" else error.allowed
        raise not_allowed(f"model.options.{error.key}", error.value, wanted) from None
    return options


def with_fixed_patches(model: ModelSettings, image_size: int) -> ModelSettings:
    """Write down what follows from `image_size`, so that the weights fit at any other size."""
    layout = vit_layout(model, image_size)
    options = (model.options or {}) | {"grid": layout.learnt_grid}
    return replace(model, patch_size=layout.patch_size, options=options)


def changed_options(options: ViTOptions) -> dict[str, object]:
    """Return the options that are not at their default, as `model.options` holds them."""
    return {key: x for key, x in asdict(options).items() if x != getattr(ViTOptions, key)}


def sincos_positions(grid: int, width: int) -> np.ndarray:
    """Return MAE's table [grid*grid,width]: sines and cosines of the column, then of the row."""
    frequencies = 10_000.0 ** -(np.arange(width // 4) / (width // 4))
    rows, columns = np.indices((grid, grid)).reshape(2, -1, 1) * frequencies
    return np.concatenate([np.sin(columns), np.cos(columns), np.sin(rows), np.cos(rows)], axis=1)


def bicubic_matrix(inputs: int, outputs: int, antialias: bool) -> np.ndarray:
    """Return the weights [outputs,inputs] of torch's bicubic `interpolate` along one axis."""
    scale = inputs / outputs
    centres = (np.arange(outputs)[:, None] + 0.5) * scale - 0.5
    if antialias:  # as Pillow: the kernel widens, and what lies outside is left out
        weights = _cubic((np.arange(inputs) - centres) / max(scale, 1), -0.5)
        return weights / weights.sum(axis=1, keepdims=True)
    taps = np.arange(-2, inputs + 2)  # those outside repeat the edge
    return _cubic(taps - centres, -0.75) @ np.eye(inputs)[taps.clip(0, inputs - 1)]


def _cubic(distance: np.ndarray, a: float) -> np.ndarray:
    """Keys's convolution kernel."""
    x = np.abs(distance)
    near, far = ((a + 2) * x - (a + 3)) * x**2 + 1, a * (((x - 5) * x + 8) * x - 4)
    return np.where(x < 1, near, np.where(x < 2, far, 0))
