"""The embedded digits in two styles, so that the true translation is known."""

import numpy as np
from PIL import Image

from framework.data.sources.arrays import ArraySource
from framework.data.sources.digits import Digits
from framework.data.sources.unpaired import domain_of
from framework.errors import UserError

_SIDE = 16
_GROUND_AND_INK = {"a": ((0, 0, 0), (255, 255, 255)), "b": ((10, 30, 130), (255, 200, 20))}


class DigitStyles(Digits):
    """A is white on black, and B gold on blue.

    Their training splits share no digit. Their validation splits are the same digits.
    """

    shares_digits = False

    def read(self, split: str) -> ArraySource:
        domain = domain_of(self.settings)
        is_aligned = getattr(self.settings, "aligned", False)
        if self.settings.folds and is_aligned and not self.shares_digits:
            raise UserError(
                "dataset.folds would score training digits, which have no true translation.\n"
                "Add dataset.aligned=false."
            )
        digits = super().read(split)
        if split == "train" and not self.shares_digits:
            half = len(digits) // 2
            digits = digits.take(slice(half) if domain == "a" else slice(half, None))
        small = (Image.fromarray(image[..., 0]) for image in digits.images)
        cover = np.array([each.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC) for each in small])
        ground, ink = np.array(_GROUND_AND_INK[domain])
        images = np.rint(ground + cover[..., None] / 255 * (ink - ground)).astype(np.uint8)
        return ArraySource(images, digits.labels, digits.classes)


class DigitPairs(DigitStyles):
    """Every digit in both styles."""

    shares_digits = True
