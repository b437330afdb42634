"""What every renderer must produce, written slowly and independently, and the cases to check.

A renderer's test makes a feed with `case.feed()`, loads it, and calls `assert_conforms`.
Nothing here imports an engine or Numba.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.colors import hsv_to_rgb, rgb_to_hsv
from PIL import Image

from framework.augment.operations.photometric import SampleIndex
from framework.augment.policy import build_policy
from framework.augment.views import training_policy
from framework.config.schema import AugmentationSettings
from framework.data.feed import Feed, Shard
from framework.data.order import batch_rows
from framework.data.source import Example, InMemory
from framework.rng.namespace import NUMPY

TOLERANCE = 0.25 / 255


def resize(image, size, interpolation):
    """[H, W, C] floats -> [*size, C], by Pillow in mode F."""
    resample = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}
    planes = [
        Image.fromarray(np.ascontiguousarray(p, np.float32)) for p in image.transpose(2, 0, 1)
    ]
    resized = [plane.resize(size[::-1], resample[interpolation]) for plane in planes]
    return np.stack(resized, -1).astype(np.float64)


def adjust_brightness(image, amount, additive=False):
    return image + amount if additive else image * amount


def adjust_contrast(image, factor):
    mean = image.mean(axis=(0, 1))
    return (image - mean) * factor + mean


def adjust_saturation(image, factor):
    hsv = rgb_to_hsv(image)
    hsv[..., 1] = (hsv[..., 1] * factor).clip(0, 1)
    return hsv_to_rgb(hsv)


def adjust_hue(image, turns):
    hsv = rgb_to_hsv(image)
    hsv[..., 0] = (hsv[..., 0] + turns) % 1
    return hsv_to_rgb(hsv)


def to_grey(image):
    return np.repeat((image @ [0.2989, 0.587, 0.114])[..., None], 3, -1)


def blur(image, sigma):
    height, width, _ = image.shape
    radius = min(height, width) // 10 // 2
    weights = np.exp(-(np.arange(-radius, radius + 1) ** 2) / (2 * sigma**2))
    weights /= weights.sum()
    padded = np.pad(image, [(radius, radius), (radius, radius), (0, 0)])
    padded = sum(weight * padded[k : k + height] for k, weight in enumerate(weights))
    return sum(weight * padded[:, k : k + width] for k, weight in enumerate(weights))


def take_window(image, top, left, size, padding):
    reach = max(0, -top, -left, top + size[0] - image.shape[0], left + size[1] - image.shape[1])
    if reach:
        mode = {"zeros": "constant", "reflect": "reflect"}[padding]
        image = np.pad(image, [(reach, reach), (reach, reach), (0, 0)], mode)
    return image[top + reach :, left + reach :][: size[0], : size[1]]


def inside(box, at):
    top, left, height, width = (side[at] for side in box)
    return slice(top, top + height), slice(left, left + width)


def render(policy, image, box, window, photometric, sent=None):
    """All views [views, H, W, C] of one uint8 or uint16 image, for draws of shape [views].

    `sent` are the bytes that a device got for the cropped views, which must be those rounded.
    """
    pixels = np.broadcast_to(image / np.iinfo(image.dtype).max, (*image.shape[:2], 3))
    additive = bool(policy.color and policy.color.additive_brightness)
    adjustments = [
        lambda x, amount: adjust_brightness(x, amount, additive),
        adjust_contrast,
        adjust_saturation,
        adjust_hue,
    ]
    views = []
    for view, (top, left, *scaled) in enumerate(np.stack(window, -1).tolist()):
        x = resize(pixels[inside(box, view)], tuple(scaled), policy.crop.interpolation).clip(0, 1)
        x = take_window(x, top, left, policy.size, policy.padding).copy()
        if photometric.flip[view]:
            x = x[:, ::-1]
        if policy.upends and photometric.upend[view]:
            x = x[::-1]
        if policy.transposes and photometric.transpose[view]:
            x = x.swapaxes(0, 1)
        if sent is not None:
            received = sent.reshape(-1, *x.shape)[view] / 255
            assert np.abs(received - x).max() <= 0.5 / 255 + TOLERANCE
            x = received
        if photometric.color.jitter[view]:
            for which in photometric.color.order[view]:
                x = adjustments[which](x, photometric.color.amounts[view, which]).clip(0, 1)
        if photometric.color.grey[view]:
            x = to_grey(x).clip(0, 1)
        if photometric.sigma[view]:
            x = blur(x, photometric.sigma[view]).clip(0, 1)
        if policy.solarize and photometric.solarize[view]:
            x = np.where(x < policy.solarize.threshold, x, 1 - x)
        if policy.channels == 1:
            x = np.repeat((x @ [0.299, 0.587, 0.114])[..., None], 3, -1)
        if policy.normalize:
            x = (x - policy.normalize.mean) / policy.normalize.std
        if photometric.hole:
            x[inside(photometric.hole, view)] = 0
        views.append(x[..., : policy.channels])
    return np.stack(views)


def expected_batch(feed, step, shard=Shard(), sent=None):  # noqa: B008
    """The batch that any loader must deliver. Its padded rows' pixels are zeros."""
    policy, rows = feed.policy, batch_rows(NUMPY, feed, step, shard)
    batch = {name: np.zeros((len(rows.id), *shape)) for name, shape in policy.shapes.items()}
    images, labels = batch["image"], np.full(len(rows.id), -1)
    for row in np.flatnonzero(rows.mask):
        image, labels[row] = feed.source[int(rows.id[row])]
        sample, done = SampleIndex(feed.seed, rows.epoch[row], rows.id[row]), Counter()
        for entry in policy.entries:
            key = entry.keys(NUMPY, feed.seed, rows.epoch[row], rows.position[row])
            box = entry.draw_box(NUMPY, key, *image.shape[:2])
            window = entry.draw_window(NUMPY, key, *image.shape[:2])
            views = slice(done[entry.name], done[entry.name] + len(key)) if entry.views else ...
            done[entry.name] += len(key)
            own = sent and sent[entry.name][row][views]
            photometric = entry.draw_photometric(NUMPY, key, sample)
            batch[entry.name][row][views] = render(entry, image, box, window, photometric, own)
    batch |= {"label": labels, "id": rows.id, "mask": rows.mask}
    if policy.patches:
        batch["patch_order"] = policy.draw_patch_order(NUMPY, feed.seed, rows.epoch, rows.position)
    if feed.targets is not None:
        batch["target"] = feed.targets[rows.id]
        batch["target"][~rows.mask] = np.nan
    if not policy.mix:
        return batch
    blend = policy.draw_blend(NUMPY, policy.keys(NUMPY, feed.seed, rows.epoch, rows.position))
    partners, shares = np.arange(len(images)) ^ 1, np.zeros(images.shape)
    for row, share in enumerate(shares):
        share[inside(blend.patch, row)] = blend.opacity[row]
    if "target" in batch:
        batch["mix_target"] = batch["target"][partners]
    return batch | {
        "image": images * (1 - shares) + images[partners] * shares,
        "mix_label": labels[partners],
        "mix_weight": shares.mean(axis=(1, 2, 3)).astype(np.float32),
    }


def assert_conforms(batches, feed, shard=Shard(), sent=None):  # noqa: B008
    """`batches` are all that a loader made of `feed`, as dicts of NumPy arrays.

    With loader.finish=device, `sent` holds the batch that the host sent at each step.
    """
    _, std = feed.policy.moments
    for step, batch in zip(range(feed.start, feed.stop), batches, strict=True):
        expected = expected_batch(feed, step, shard, sent and sent[step - feed.start])
        assert batch.keys() == expected.keys()
        if "mix_weight" in batch:
            np.testing.assert_allclose(
                batch["mix_weight"], expected["mix_weight"], atol=1e-6, strict=True
            )
        for name in batch.keys() - {*feed.policy.shapes, "mix_weight"}:
            np.testing.assert_array_equal(batch[name], expected[name], strict=True)
        for name in feed.policy.shapes:
            assert batch[name].dtype == np.float32 and batch[name].shape == expected[name].shape
            assert np.isfinite(batch[name]).all()
            error = np.abs(batch[name] - expected[name])[expected["mask"]] * std
            assert error.max(initial=0) <= TOLERANCE, f"off by {error.max() * 255:.3f}/255"


def picture(height, width, channels=3, dtype=np.uint8, seed=0):
    """Noise, with patches of black, white, grey and pure colours, where HSV has its corners."""
    rng = np.random.default_rng(seed)
    patches = rng.choice([0, 0.5, 1], (4, 4, channels))
    flat = patches[np.arange(height) * 4 // height][:, np.arange(width) * 4 // width]
    noisy = (np.arange(height)[:, None] * 3 // height + np.arange(width) * 3 // width) % 2 == 0
    values = np.where(noisy[..., None], rng.random(flat.shape), flat)
    return np.ascontiguousarray(np.rint(values * np.iinfo(dtype).max), dtype)


class Pictures:
    """A source over a list of images, whose labels are their indices modulo 10."""

    classes = tuple("0123456789")
    fingerprint = "pictures"

    def __init__(self, images, in_memory=False):
        self.images, self.in_memory = list(images), in_memory

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        return Example(self.images[index], index % 10)

    def storage(self):
        if self.in_memory:
            return InMemory(np.stack(self.images), np.arange(len(self)) % 10)
        return None

    def sample(self, count):
        return Pictures(self.images[:count], self.in_memory)


def op(name, **arguments):
    return {"_target_": f"framework.augment.operations.{name}", **arguments}


SIMCLR = [op("SimclrCrop"), op("Flip"), op("ColorDistortion"), op("Blur")]
NORMALIZE = op("Normalize", mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225])


@dataclass(frozen=True)
class Case:
    name: str
    operations: list
    image_size: int | tuple[int, int]
    shapes: list  # (height, width, channels) of each source image
    dtype: type = np.uint8
    views: int | None = 2
    batch_size: int = 12
    channels: int = 3
    joined: bool = False  # it has targets, and a pool that repeats examples
    entries: tuple = ()  # of augmentation.views
    patches: int = 0

    def __str__(self):
        return self.name

    def images(self):
        return [picture(*shape, self.dtype, seed) for seed, shape in enumerate(self.shapes)]

    def policy(self):
        if self.entries:
            settings = AugmentationSettings(self.operations, views=list(self.entries))
            policy = training_policy(settings, self.image_size, self.views)
        else:
            policy = build_policy(
                self.operations,
                image_size=self.image_size,
                views=self.views,
                channels=self.channels,
            )
        return replace(policy, patches=self.patches)

    def feed(self, source=None):
        """One shuffled batch, from `source` if the loader needs the images in another form."""
        if source is None:
            stackable = len(set(self.shapes)) == 1 and self.dtype is np.uint8
            source = Pictures(self.images(), in_memory=stackable)
        feed = Feed(source, self.policy(), self.batch_size, start=3, stop=4, seed=5)
        if not self.joined:
            return feed
        targets = np.random.default_rng(0).random((len(source), 2), np.float32)
        return replace(feed, targets=targets, pool=np.r_[: len(source), 0, 0, 1])


_MIXED = [(37, 53, 3), (64, 48, 3), (20, 21, 1), (150, 333, 3)]
_EXTREME = [(1, 1, 3), (1, 5000, 3), (5000, 1, 1), (2, 3, 3), (3, 700, 3), (1, 1, 1)]
_SMALL = [(16, 16, 3)] * 5
_SIGNED = op("Normalize", mean=0.5, std=0.5)
_REFLECT = op("PadCrop", padding=2, mode="reflect")
_EVERYTHING = [op("AreaCrop"), op("Flip"), NORMALIZE, op("RandomErasing"), op("Mix"), op("Repeat")]
_TURNS = [op("Flip"), op("VerticalFlip"), op("QuarterTurn")]
_SOLARIZE = op("Solarize", probability=0.6)
_MULTI_CROP = (
    {},
    {"name": "local_image", "count": 2, "size": 9, "operations": [op("PadCrop"), *_TURNS]},
    {"operations": [op("AreaCrop"), op("AlternatingFlip"), _SOLARIZE, op("Cutout", size=4)]},
)

CASES = [
    Case("simclr-32", SIMCLR, 32, [(32, 32, 3)] * 5, batch_size=48),
    Case("simclr-224", SIMCLR, 224, [(375, 500, 3), (120, 90, 3)], batch_size=4),
    Case("simclr-odd-size", SIMCLR, 45, _MIXED),
    Case("simclr-extreme", SIMCLR, 21, _EXTREME),
    Case("simclr-grey", SIMCLR, 28, [(28, 28, 1)] * 3),
    Case("simclr-uint16", SIMCLR, 40, _MIXED, np.uint16),
    Case("additive", [op("ColorDistortion", additive_brightness=True, strength=1.25)], 9, _MIXED),
    Case("area-bilinear", [op("AreaCrop"), op("Flip"), NORMALIZE], 24, _MIXED, views=None),
    Case("area-extreme", [op("AreaCrop")], 6, _EXTREME, views=3),
    Case("zoom", [op("ZoomCrop")], 7, _MIXED + _EXTREME, views=None, batch_size=20),
    Case("digits", [op("PixelCrop", min_side=5, max_side=8)], 16, [(8, 8, 1)] * 3),
    Case("centre", [op("CenterCrop"), NORMALIZE], 48, _MIXED + _EXTREME, views=None, batch_size=20),
    Case("untouched", [], 32, [(32, 32, 3)] * 2, views=None, batch_size=2),
    Case("one-pixel", [op("Resize", interpolation="bilinear")], 1, _MIXED, views=1),
    Case("pad-zeros", [op("PadCrop"), op("Flip"), NORMALIZE, op("Cutout", size=7)], 16, _SMALL),
    Case("pad-reflect", [_REFLECT, op("AlternatingFlip"), NORMALIZE], 16, _SMALL, views=None),
    Case("pad-resized", [op("PadCrop", interpolation="bicubic"), *SIMCLR[1:]], 21, _MIXED),
    Case("pad-beyond", [op("PadCrop", padding=9, mode="reflect")], (1, 4), _MIXED),
    Case("load-size", [op("ResizeCrop"), op("Flip"), _SIGNED], (24, 41), _MIXED, np.uint16, None),
    Case("load-aspect", [op("ResizeCrop", keep_aspect=True)], (9, 5), [(20, 31, 3)] * 2),
    Case("resize-centre", [op("ResizeCenterCrop")], 14, _MIXED + _EXTREME, views=None),
    Case("tall", [*SIMCLR, op("RandomErasing")], (43, 22), [(32, 40, 3)] * 3),
    Case("to-grey", [_SIGNED, op("Cutout", size=3, inside=True)], (8, 11), _MIXED, channels=1),
    Case("stack-to-grey", [_REFLECT, _SIGNED], 16, _SMALL, channels=1),
    Case("mixed", _EVERYTHING, (12, 17), _MIXED, views=None, joined=True),
    Case("stack-mixed", _EVERYTHING, 16, _SMALL, views=None, batch_size=24, joined=True),
    Case("turned", [op("AreaCrop"), *_TURNS, *SIMCLR[2:], _SOLARIZE, NORMALIZE], 21, _MIXED),
    Case("stack-turned", [op("PadCrop"), *_TURNS, _SOLARIZE, op("Cutout", size=5)], 16, _SMALL),
    Case("only-turned", [op("ResizeCrop"), _TURNS[2], _SOLARIZE], 9, _MIXED, channels=1),
    Case("upended", [op("AreaCrop"), _TURNS[1]], (19, 8), [(20, 31, 1)] * 2, views=None),
    Case("multi-crop", [*SIMCLR, NORMALIZE], 20, _MIXED, entries=_MULTI_CROP, patches=5),
    Case("stack-multi-crop", [*SIMCLR, NORMALIZE], 20, _SMALL, entries=_MULTI_CROP, patches=5),
    Case("patches", [op("AreaCrop")], 8, _SMALL, views=None, patches=196),
]
