"""Putting a translation's generators to use."""

from collections.abc import Callable

from framework.architectures.translator import DIRECTIONS, TranslatorArchitecture
from framework.augment.operations.photometric import LUMA_WEIGHTS
from framework.config.values import require
from framework.engine_api.engine import ExportSpec
from framework.runs.loading import build_trained
from framework.runs.weights import PortableWeights
from framework.workloads.inference.commands import ExportSettings
from framework.workloads.inference.preprocessing import spelt_out
from framework.workloads.inference.script import joined, reading_caveats, reading_code
from framework.workloads.translation.scores import evaluate
from framework.workloads.translation.translating import predict

__all__ = ["evaluate", "predict", "prepare_export"]

_TRANSLATE = '''
def translate(image):
    """Return the translation [H,W,C], from 0 to 1, at the image's own size."""
    pixels = read(image, **READING){to_grey}
    height, width = pixels.shape[:2]
    extra = [(0, max(-side % {multiple}, {smallest} - side)) for side in (height, width)]
    padded = np.pad(pixels, [*extra, (0, 0)], "symmetric").astype(np.float32)
    return (run(padded[None] * 2 - 1)["translated"][0, :height, :width] + 1) / 2
'''
_MAIN = """
if __name__ == "__main__":
    for path, output in zip(sys.argv[1::2], sys.argv[2::2]):  # each image, then a new file's name
        pixels = np.rint(translate(path) * 255).astype(np.uint8)
        with open(output, "xb") as file:
            Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(file)
"""


def prepare_export(
    settings: ExportSettings, weights: PortableWeights | None
) -> Callable[[], ExportSpec]:
    assert weights and isinstance(weights.architecture, TranslatorArchitecture)
    require(settings.format != "backbone", "format", "backbone", "another for image translation")
    architecture, direction = weights.architecture, weights.architecture.chosen(settings.direction)
    domain, model = DIRECTIONS[direction][0], architecture.model
    channels, reading = architecture.channels(domain), weights.reading(domain)
    notes = {
        "preprocessing": spelt_out(weights.preprocessing, reading, channels),
        "classes": list(weights.classes),
        "direction": direction,
        "side_multiple": model.side_multiple,
    }
    to_grey = f" @ {[[weight] for weight in LUMA_WEIGHTS]}" if channels == 1 else ""
    translate = _TRANSLATE.format(
        to_grey=to_grey, multiple=model.side_multiple, smallest=model.smallest_side
    )
    return lambda: ExportSpec(
        getattr(build_trained(weights, settings.engine, "float32"), direction),
        lambda generator, images: {"translated": generator(images)},
        ("translated",),
        (architecture.height, architecture.width, channels),
        model.side_multiple,
        notes,
        joined([*reading_code(reading), translate, _MAIN]),
        reading_caveats(reading),
    )
