"""The device's renderer: a policy's draws applied to a batch, on the batch's device.

No shape and no branch depends on a tensor's values, so nothing waits for the device. Views are
float32 [N, 3, H, W] on the way.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from framework.augment.operations.boxes import Box
from framework.augment.operations.crops import Resize, Window
from framework.augment.operations.mixing import Blend
from framework.augment.operations.photometric import GREY_WEIGHTS, LUMA_WEIGHTS, Color
from framework.augment.policy import PhotometricParams, Policy
from framework.data.feed import MIXED


class Draws(NamedTuple):
    """Holds tensors with an entry for each of N views. Real numbers are float32."""

    box: Box
    window: Window
    photometric: PhotometricParams
    blend: Blend | tuple[()]  # () if the policy does not mix


class Renderer(nn.Module):
    moments: Tensor

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self.register_buffer("moments", torch.tensor(policy.moments[..., None, None]), False)

    def forward(self, images: Tensor, draws: Draws) -> Tensor:
        """Render uint8 [N, H, W, 1 or 3] to new float32 [N, C, h, w], stored channels-last."""
        views = self._crop(images, draws)
        if self.policy.transposes:
            views = torch.where(_each(draws.photometric.transpose), views.mT, views)
        return self.finish(views.expand(-1, 3, -1, -1), draws.photometric, draws.blend)

    def finish(
        self, views: Tensor, photometric: PhotometricParams, blend: Blend | tuple[()]
    ) -> Tensor:
        """Apply all that follows flips and turns, for views [N, 3, h, w] from 0 to 1."""
        policy = self.policy
        if policy.color:
            views = _distort(views, photometric.color, policy.color.additive_brightness)
        if policy.blur and policy.blur.probability and policy.blur_radius:
            down, across = (
                _band(photometric.sigma, side, policy.blur_radius) for side in policy.size
            )
            views = _filter(views, down, across)
        if policy.solarize:
            inverted = _each(photometric.solarize) & (views >= policy.solarize.threshold)
            views = torch.where(inverted, 1 - views, views)
        if policy.channels == 1:
            views = _weighted_sum(views, LUMA_WEIGHTS)
        if policy.normalize:
            views = (views - self.moments[0]) / self.moments[1]
        if photometric.hole:
            views = views.masked_fill(self._inside(photometric.hole), 0)
        if blend:
            shares = self._inside(blend.patch) * _each(blend.opacity)
            views = torch.lerp(views, partners(views), shares)
        return views.movedim(1, -1).contiguous().movedim(-1, 1)

    def _crop(self, images: Tensor, draws: Draws) -> Tensor:
        """Return each view's window of its resampled box, mirrored if so drawn: [N, C, h, w]."""
        policy, (box, window, photometric, _) = self.policy, draws
        y, rows = self._places(0, window)
        if policy.upends:
            y, rows = (_reversed(v, photometric.upend) for v in (y, rows))
        x, columns = (_reversed(v, photometric.flip) for v in self._places(1, window))
        if images.shape[1:3] == policy.size and (policy.padding or type(policy.crop) is Resize):
            # Nothing is resampled, so pixels are only looked up.
            each = torch.arange(len(images), device=images.device)
            pixels = images[each[:, None, None], y[:, :, None], x[:, None, :]].movedim(-1, 1)
            return (pixels * (rows[:, None, :, None] & columns[:, None, None, :])).float() / 255
        down = self._resampling(y, window.height, box.top, box.height, images.shape[1])
        across = self._resampling(x, window.width, box.left, box.width, images.shape[2])
        planes = images.movedim(-1, 1).float() / 255
        return _filter(planes, down * rows[..., None], across * columns[..., None])

    def _places(self, axis: int, window: Window) -> tuple[Tensor, Tensor]:
        """Return each pixel's place in the resampled box along an axis, and false if black."""
        first, scaled = (x[:, None] for x in window[axis::2])
        places = first + torch.arange(self.policy.size[axis], device=first.device)
        visible = (places >= 0) & (places < scaled) | (self.policy.padding == "reflect")
        period = (2 * scaled - 2).clamp(min=1)
        return torch.minimum(places % period, -places % period), visible

    def _resampling(
        self, places: Tensor, scaled: Tensor, start: Tensor, length: Tensor, full: int
    ) -> Tensor:
        """Return Pillow's antialiased filter from `length` to `scaled`: [N, places, full]."""
        scaled, start, length = (x[:, None, None] for x in (scaled, start, length))
        sources = torch.arange(full, device=places.device) - start
        # Twice the distance between two pixels' centres, times `scaled`, is a whole number.
        apart = (2 * sources + 1) * scaled - (2 * places[..., None] + 1) * length
        d = apart.abs().float() / (2 * torch.maximum(scaled, length))
        weights = near = (1 - d).relu()
        if self.policy.crop.interpolation == "bicubic":
            far = (2 - d).relu()
            weights = far.square() * (far - 1) / 2 + near.square() * (1 - 2 * near)
        weights = weights * ((sources >= 0) & (sources < length))
        return weights / weights.sum(-1, keepdim=True)

    def _inside(self, box: Box) -> Tensor:
        """Return a mask of the pixels that each box covers: [N, 1, h, w]."""
        y, x = (torch.arange(side, device=box.top.device) for side in self.policy.size)
        y, x = y[:, None] - _each(box.top), x - _each(box.left)
        return ((y >= 0) & (y < _each(box.height))) & ((x >= 0) & (x < _each(box.width)))


def partners(column: Tensor) -> Tensor:
    """Return rows 1, 0, 3, 2, ... of a batch's column."""
    return column.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)


def stacked(entries: list[Tensor]) -> Tensor:
    """Join the entries' views [N, V, C, h, w] of one column, still channels-last in memory."""
    if len(entries) == 1:
        return entries[0]
    return torch.cat([views.movedim(2, -1) for views in entries], 1).movedim(-1, 2)


def mixed_columns(batch: dict[str, Tensor], blend: Blend) -> dict[str, Tensor]:
    """Return what `Mix` adds to a batch."""
    theirs = {f"mix_{name}": partners(batch[name]) for name in MIXED if name in batch}
    return theirs | {"mix_weight": blend.weight}


def _each(values: Tensor) -> Tensor:
    return values[:, None, None, None]


def _reversed(values: Tensor, chosen: Tensor) -> Tensor:
    return torch.where(chosen[:, None], values.flip(1), values)


def _filter(planes: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Multiply by one matrix for each view and axis, in float32 also under mixed precision."""
    with torch.autocast("cuda" if planes.is_cuda else "cpu", enabled=False):
        return (down[:, None] @ planes @ across[:, None].mT).clamp(0, 1)


def _band(sigma: Tensor, size: int, radius: int) -> Tensor:
    """Return Gaussian blurs along one axis, as [N, size, size]. Sigma 0 gives the identity."""
    exponent = -0.5 / sigma.clamp(min=1e-3).square()[:, None, None]
    total = (torch.arange(-radius, radius + 1, device=sigma.device).square() * exponent).exp()
    places = torch.arange(size, device=sigma.device)
    squares = (places[:, None] - places).square()
    return (squares * exponent).exp() * (squares <= radius**2) / total.sum(-1, keepdim=True)


def _distort(views: Tensor, color: Color, additive: bool) -> Tensor:
    """Jitter the colours: each turn computes every adjustment, and each view keeps its own."""
    brightness, contrast, saturation, hue = map(_each, color.amounts.unbind(1))
    for turn in range(4):
        value = views.amax(1, keepdim=True)
        chroma = (value - views.amin(1, keepdim=True)).clamp(min=1e-20)
        results = (
            views + brightness if additive else views * brightness,
            torch.lerp(views.mean((2, 3), keepdim=True), views, contrast),
            # Scaling HSV's S moves each channel away from V, until the lowest reaches 0.
            value - (value - views) * torch.minimum(value / chroma, saturation),
            _turn_hue(views, value, chroma, hue),
        )
        for kind, result in enumerate(results):
            views = torch.where(_each(color.jitter & (color.order[:, turn] == kind)), result, views)
        views = views.clamp(0, 1)
    return torch.where(_each(color.grey), _weighted_sum(views, GREY_WEIGHTS), views)


def _turn_hue(views: Tensor, value: Tensor, chroma: Tensor, turns: Tensor) -> Tensor:
    red, green, blue = views.split(1, dim=1)
    sixths = torch.where(
        value == red,
        (green - blue) / chroma,
        torch.where(value == green, 2 + (blue - red) / chroma, 4 + (red - green) / chroma),
    )
    primaries = torch.arange(0, 6, 2, device=views.device)[:, None, None]
    away = ((sixths + 6 * turns - primaries + 3) % 6 - 3).abs()
    return value - chroma * (away - 1).clamp(0, 1)


def _weighted_sum(views: Tensor, weights: tuple[float, float, float]) -> Tensor:
    red, green, blue = views.split(1, dim=1)
    return weights[0] * red + weights[1] * green + weights[2] * blue
