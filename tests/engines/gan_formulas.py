"""CycleGAN in slow NumPy, from portable weights, for both engines' tests. Images are [B,H,W,C]."""

import numpy as np

from framework.architectures.translator import TranslatorArchitecture, TranslatorSettings

OFFICIAL = TranslatorArchitecture(TranslatorSettings(name="official"), 256, 256)
OFFICIAL_COUNTS = {"a2b": 11_378_179, "b2a": 11_378_179} | dict.fromkeys(
    ("discriminator_a", "discriminator_b"), 2_764_737
)
NETWORKS = [("instance", False), ("batch", False), ("layer", True), ("none", True)]  # norm, skip

_RNG = np.random.default_rng(0)
REAL_LOGITS, FAKE_LOGITS = 2 * _RNG.normal(size=(2, 3, 4, 5, 1))
REAL, FAKE = _RNG.uniform(-1, 1, (2, 3, 12, 16, 3))
SHARE, NOISE = _RNG.random(3), _RNG.random(REAL.shape)
CURVATURE = _RNG.normal(size=REAL.shape[1:]) / 10


def adversarial(mode, r, f):
    """The discriminator's loss and the generator's."""
    d, g = {
        "gan": (np.log1p(np.exp(-r)) + np.log1p(np.exp(f)), np.log1p(np.exp(-f))),
        "hinge_v1": (np.maximum(1 - r, 0) + np.maximum(1 + f, 0), np.maximum(1 - f, 0)),
        "hinge_v2": (np.maximum(1 - r, 0) + np.maximum(1 + f, 0), -f),
        "lsgan": ((r - 1) ** 2 + f**2, (f - 1) ** 2),
        "wgan": (f - r, -f),
    }[mode]
    return d.mean(), g.mean()


def penalty(mode):
    """For the logits `scale * CURVATURE * x^2`: its value at scale 1, and its slope in `scale`."""
    other = FAKE if mode == "wgan-gp" else REAL + 0.5 * REAL.std() * NOISE
    x = REAL + SHARE[:, None, None, None] * (other - REAL)
    lengths = np.sqrt(np.square(2 * CURVATURE * x).sum((1, 2, 3)))
    return np.mean((lengths - 1) ** 2), np.mean(2 * (lengths - 1) * lengths)


def small(norm="instance", skip=False):
    model = TranslatorSettings(name="small", filters=3, blocks=2, norm=norm, skip=skip)
    model.discriminator_filters, model.discriminator_layers = 2, 2
    return TranslatorArchitecture(model, *REAL.shape[1:3])


def scattered(weights):
    """Weights far from their starting values, so that each one matters."""
    rng = np.random.default_rng(1)
    drawn = {name: 0.3 * rng.normal(size=x.shape) for name, x in sorted(weights.items())}
    return {name: 1 + x**2 if name.endswith("var") else x for name, x in drawn.items()}


def generate(weights, direction, model, x):
    """In evaluation mode."""
    y = _unit(weights, f"{direction}.down.0", x, model.norm, 3, "reflect").clip(0)
    for index in range(1, model.downsamplings + 1):
        y = _unit(weights, f"{direction}.down.{index}", y, model.norm, 1, stride=2).clip(0)
    for index in range(model.blocks):
        block = f"{direction}.blocks.{index}"
        inner = _unit(weights, f"{block}.0", y, model.norm, 1, "reflect").clip(0)
        y = y + _unit(weights, f"{block}.1", inner, model.norm, 1, "reflect")
    for index in range(model.downsamplings):
        y = _unit(weights, f"{direction}.up.{index}", y, model.norm, None).clip(0)
    y = _unit(weights, f"{direction}.up.{model.downsamplings}", y, "none", 3, "reflect")
    return np.tanh(y + np.arctanh(0.99 * x) if model.skip else y)


def judge(weights, domain, model, x):
    halvings = model.discriminator_layers
    for index in range(halvings + 1):
        name, norm = f"discriminator_{domain}.units.{index}", model.norm if index else "none"
        x = _unit(weights, name, x, norm, 1, stride=2 if index < halvings else 1)
        x = np.maximum(x, 0.2 * x)
    return _unit(weights, f"discriminator_{domain}.units.{halvings + 1}", x, "none", 1)


def _unit(weights, name, x, norm, padding, mode="constant", stride=1):
    """Without `padding`, the convolution is transposed."""
    kernel = weights[f"{name}.conv.weight"]
    if padding is None:
        count, height, width, _ = x.shape
        y = np.zeros((count, 2 * height + 1, 2 * width + 1, kernel.shape[1]))
        for i, j in np.ndindex(3, 3):
            y[:, i : i + 2 * height : 2, j : j + 2 * width : 2] += x @ kernel[:, :, i, j]
        y = y[:, 1:, 1:]
    else:
        padded = np.pad(x, [(0, 0), (padding,) * 2, (padding,) * 2, (0, 0)], mode)
        windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape[2:], (1, 2))
        y = np.einsum("bhwcij,ocij->bhwo", windows[:, ::stride, ::stride], kernel)
    if norm in ("instance", "none"):
        y = y + weights[f"{name}.conv.bias"]
    if norm == "none":
        return y
    if norm == "batch":
        mean, variance = (weights[f"{name}.norm.running_{x}"] for x in ("mean", "var"))
    else:
        axes = (1, 2) if norm == "instance" else 3
        mean, variance = y.mean(axes, keepdims=True), y.var(axes, keepdims=True)
    y = (y - mean) / np.sqrt(variance + 1e-5)
    if norm == "instance":
        return y
    return y * weights[f"{name}.norm.weight"] + weights[f"{name}.norm.bias"]
