import numpy as np
import pytest
import torch
from PIL import Image

import framework

MEAN, STD = (0.4, 0.5, 0.6), (0.2, 0.25, 0.3)
PIXELS = np.random.default_rng(0).integers(0, 256, (2, 5, 7, 3), np.uint8)
NORMALISED = ((PIXELS / 255 - MEAN) / STD).astype(np.float32)
TENSOR = torch.tensor(NORMALISED).permute(0, 3, 1, 2).requires_grad_()


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (NORMALISED[0], PIXELS[0]),
        (TENSOR[0], PIXELS[0]),
        (TENSOR[0, :, :, :3], PIXELS[0, :, :3]),
        (TENSOR, np.hstack(PIXELS)),
        (PIXELS[0], PIXELS[0]),
    ],
)
def test_the_file_has_the_exact_pixels(image, expected, tmp_path):
    framework.save_image(image, tmp_path / "new/a.png", mean=MEAN, std=STD)
    np.testing.assert_array_equal(Image.open(tmp_path / "new/a.png"), expected)


@pytest.mark.parametrize("shape", [(1, 2, 2), (2, 2), (2, 2, 1)])
def test_grey_is_clamped_and_shown(shape, monkeypatch):
    shown = []
    monkeypatch.setattr(Image.Image, "show", lambda picture: shown.append(picture))
    image = torch.tensor([-3, -1, 1, 3], dtype=torch.bfloat16).reshape(shape)
    framework.show_image(image, mean=0.5, std=0.5)
    np.testing.assert_array_equal(shown[0], [[0, 0], [255, 255]])


def test_settings_know_their_normalisation(tmp_path):
    overrides = ["augmentation=cifar", "image_size=8"]
    normalised = framework.compose("classify", overrides)
    plain = framework.compose("classify", [*overrides, "augmentation=none"])
    image, expected = (next(framework.batches(s, "eval"))["image"][0] for s in (normalised, plain))
    framework.save_image(image, tmp_path / "a.png", normalised)
    assert image.min() < -1
    np.testing.assert_allclose(Image.open(tmp_path / "a.png"), expected * 255, atol=0.501)


def test_mistakes(tmp_path):
    with pytest.raises(framework.UserError, match=r"\[4, 4, 4\]"):
        framework.save_image(np.zeros((4, 4, 4)), tmp_path / "a.png")
    with pytest.raises(framework.UserError, match=r"\.png"):
        framework.save_image(PIXELS, tmp_path / "a.txt")
