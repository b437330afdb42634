import numpy as np
import pytest
from skimage import data

from framework.architectures.translator import TranslatorArchitecture, TranslatorSettings
from framework.engines.lightning.models.cyclegan import build_network
from framework.engines.lightning.weights import export_weights, import_weights
from framework.workloads.translation.tiles import _patches, translate_in_tiles, translate_whole
from tests.engines.gan_formulas import scattered


def prepare(pixels):
    return pixels / np.float32(127.5) - 1


def both_ways(pixels, **chosen):
    model = TranslatorSettings(name="small", filters=4, blocks=1, **chosen)
    network = build_network(TranslatorArchitecture(model, 8, 8), 0)
    import_weights(network, {k: x / 4 for k, x in scattered(export_weights(network)).items()})
    generator = network, model, "a2b"
    tiled = np.concatenate([*translate_in_tiles(*generator, pixels, prepare, 1)])
    return tiled, translate_whole(*generator, prepare(pixels)), network


@pytest.mark.slow
@pytest.mark.parametrize("size", [(1, 500), (193, 97), (289, 192), (290, 385)])
@pytest.mark.parametrize("generator", ["resnet", "unet"])
def test_without_a_norm_tiles_equal_the_whole(size, generator):
    pixels = data.astronaut()[: size[0], : size[1]]
    tiled, whole, _ = both_ways(pixels, norm="none", generator=generator)
    np.testing.assert_allclose(tiled, whole, atol=1e-5)


def test_with_instance_norm_all_tiles_share_the_images_statistics():
    tiled, whole, network = both_ways(pixels := data.astronaut())
    alone = network.translate(prepare(pixels[None, :192, :192]), "a2b")[0]
    assert (
        np.abs(tiled - whole).mean() * 127.5 < 2 < np.abs(alone - whole[:192, :192]).mean() * 127.5
    )


@pytest.mark.parametrize("size", [(20, 3000), (300, 132), (900, 1500)])
def test_each_group_of_patches_gives_the_edges_their_share(size):
    """A trained generator's extreme values lie on the outermost pixels."""
    model = TranslatorSettings(name="small")
    pixels = np.pad(np.zeros(np.subtract(size, 2)), 1, constant_values=1)[..., None]
    for patches, weights in _patches(pixels, model):
        assert weights.sum() == pytest.approx(pixels.size)
        assert (patches[..., 0] * weights).sum() == pytest.approx(pixels.sum())
