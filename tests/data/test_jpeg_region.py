"""A part of a JPEG has the pixels that Pillow gives for the whole."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from framework.augment.lazy_image import Region
from framework.data.images import open_image
from framework.data.pixels.jpeg_region import decode_region
from framework.errors import UserError

PHOTO = data.astronaut()[37:200, 101:312]  # no side is a whole number of blocks
TOP = Region(0, 0, 20, 60)


def by_pillow(mode="RGB", **options):
    Image.fromarray(PHOTO).convert(mode).save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


def sampled(factors):
    return cv2.imencode(".jpg", PHOTO, [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factors])[1].tobytes()


FILES = {
    **{f"subsampling {x}": by_pillow(subsampling=x) for x in range(3)},
    **{"440": sampled(0x121111), "411": sampled(0x411111), "grey": by_pillow("L")},
    "progressive": by_pillow(progressive=True),
    "restarts": by_pillow(restart_marker_blocks=3),
    "rgb": by_pillow(keep_rgb=True),
}


def cut(pixels, region):
    return pixels[region.top : region.bottom, region.left : region.right]


@pytest.mark.parametrize("name", FILES)
def test_any_region_equals_pillows(name):
    whole, rng = np.atleast_3d(Image.open(io.BytesIO(FILES[name]))), np.random.default_rng(0)
    image, in_part = open_image(FILES[name], name), 0
    for _ in range(200):
        (top, bottom), (left, right) = (
            np.sort(rng.choice(n + 21, 2, replace=False) - 10).clip(0, n) for n in image.size
        )
        region = Region(*map(int, (top, left, bottom, right)))
        in_part += decode_region(FILES[name], whole.shape, region) is not None
        np.testing.assert_array_equal(cut(image.within(region), region), cut(whole, region))
    assert in_part > 100


def test_a_file_that_was_cut_short_is_refused_whatever_the_crop():
    image = open_image(by_pillow()[:-900], "short.jpg")
    assert image.within is None
    with pytest.raises(UserError, match=r"short\.jpg"):
        image.pixels()


def test_a_flaw_or_another_size_is_left_to_the_whole_decoder():
    intact, shape = by_pillow(), PHOTO.shape
    scan = intact.index(b"\xff\xda")
    assert decode_region(intact, shape, TOP) is not None
    assert decode_region(intact, (shape[0], shape[1] - 1, 3), TOP) is None
    assert decode_region(intact, (*shape[:2], 1), TOP) is None
    assert decode_region(b"no image", shape, TOP) is None
    assert decode_region(intact[: scan + 40] + b"\xff\xd9", shape, TOP) is None
