"""What follows from the images' own sizes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from framework.augment.operations import Resize, ResizeCrop
from framework.augment.policy import Policy
from framework.data.images import read_header
from framework.data.pairs import files_of
from framework.data.source import Source, opened
from framework.data.sources.filelist import Paths
from framework.data.sources.survey import survey
from framework.data.spans import evenly_spaced
from framework.errors import UserError
from framework.workloads.translation.settings import TranslationSettings

_SAMPLES = 32  # of each domain
_LARGEST = 256


def with_own_size(
    settings: TranslationSettings, train: Mapping[str, Source]
) -> TranslationSettings:
    """Set an unset size to one that three quarters of the training images reach on each side."""
    if settings.image_size is not None:
        return settings
    sizes, errors = [], []
    for source in train.values():
        for row in evenly_spaced(len(source), _SAMPLES):
            try:
                sizes.append(opened(source, row)[0].size)
            except UserError as error:  # training stops at it, and says how to go on
                errors.append(error)
    if not sizes:
        raise errors[0]
    sides = np.quantile(sizes, 0.25, axis=0, method="lower").clip(max=_LARGEST)
    height, width = (settings.fitting(int(side)) for side in sides)
    return replace(settings, image_size=height, image_width=None if width == height else width)


def check_equal_sizes(pairs: Mapping[str, Source], policy: Policy) -> None:
    """Refuse a pair of files of two sizes, if the policy would cut them at different places."""
    crop = policy.crop
    if type(crop) is Resize or (isinstance(crop, ResizeCrop) and not crop.keep_aspect):
        return
    files = files_of(pairs)
    if not files or files[0].half is not None:
        return

    def compare(row: int) -> None:
        paths, sizes = [each.name_of(row) for each in files], []
        with suppress(UserError):  # reading it will say so
            sizes = [read_header(path).size for path in paths]
        if sizes and sorted(sizes[0]) != sorted(sizes[1]):  # EXIF may turn one of them
            a, b = (f"{x} has {w} x {h}" for x, (w, h) in zip(paths, sizes, strict=True))
            raise UserError(
                f"{a} pixels and {b}, but a translation keeps an image's size.\nSave both halves "
                "of each pair at one size, or add image_size=SIDE to resize all images to that."
            )

    for message in survey(Paths(files[0].files), compare, "Comparing the pairs' sizes").values():
        raise UserError(message)
