"""The code that `recipes.export` prints, which uses an export without Tandem.

A format's part defines `run`, and a family's part calls it. Class names are read from the export,
and any other text goes in as a Python literal.
"""

import inspect
from collections.abc import Callable, Iterable

from framework.data.pixels.raster import integer_range
from framework.data.pixels.reading import FULL_RANGE, PixelReading
from framework.engine_api.engine import SAVED_MODEL_NOTES, ExportSpec
from framework.workloads.inference import standalone
from framework.workloads.inference.preprocessing import ground_of

_HEADER = '''"""Uses an exported model without Tandem. Run it on image files, or import it."""

{modules}
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
'''
_RUN = '''

def run(images):
    """Run the network on prepared images, float32 [B,H,W,C]."""
'''
_ON_TORCH = """    with torch.no_grad():
        outputs = model(torch.from_numpy(images).permute(0, 3, 1, 2).contiguous())
"""
# format: the standard modules that it needs, the lines that load it, and the body of `run`
_RUNTIMES = {
    "onnx": (
        ("json", "os"),
        """os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

session = onnxruntime.InferenceSession({path}, providers=["CPUExecutionProvider"])
NOTES = {{key: json.loads(x) for key, x in session.get_modelmeta().custom_metadata_map.items()}}
""",
        """    outputs = session.run(None, {"image": images.transpose(0, 3, 1, 2)})
    return {each.name: np.moveaxis(x, 1, -1) for each, x in zip(session.get_outputs(), outputs)}
""",
    ),
    "saved_model": (
        ("json",),
        """import tensorflow as tf

PATH = {path}
model = tf.saved_model.load(str(PATH))
NOTES = json.loads((PATH / {notes!a}).read_bytes())
""",
        """    return {name: x.numpy() for name, x in model.serve(images).items()}
""",
    ),
    "torch": (
        ("io",),
        """import torch

NOTES = torch.load({path}, weights_only=True)
model = torch.export.load(io.BytesIO(NOTES["program"].numpy())).module()
""",
        _ON_TORCH + "    return {name: x.movedim(1, -1).numpy() for name, x in outputs.items()}\n",
    ),
    "backbone": (
        (),
        """import torch
{backbone}
model.load_state_dict(torch.load({path}, weights_only=True))
model.eval()
""",
        _ON_TORCH
        + """    features = outputs.mean((2, 3)) if outputs.ndim == 4 else outputs
    return {"features": features.numpy()}
""",
    ),
}


def script(file_format: str, spec: ExportSpec, path: str) -> str:
    """Return the whole program. `path` is an expression for the export's `Path`."""
    modules, loading, body = _RUNTIMES[file_format]
    imports = "\n".join(f"import {name}" for name in (*modules, "re", "sys"))
    backbone = spec.backbone.code if spec.backbone else ""
    loading = loading.format(path=path, notes=SAVED_MODEL_NOTES, backbone=backbone)
    return f"{_HEADER.format(modules=imports)}\n{loading}{_RUN}{body}\n\n{spec.code}"


def joined(parts: Iterable[str | Callable[..., object]]) -> str:
    """Join definitions, each given as text or as a function of `standalone`."""
    texts = (x if isinstance(x, str) else inspect.getsource(x) for x in dict.fromkeys(parts))
    return "\n\n\n".join(text.strip() for text in texts) + "\n"


def arguments(**values: object) -> str:
    return ", ".join(f"{name}={value!a}" for name, value in values.items())


def reading_code(reading: PixelReading) -> list[str | Callable[..., object]]:
    """Return what `read(image, **READING)` needs, to give the pixels that `predict` reads."""
    integers, floats = integer_range(reading), reading.float_range
    if reading.former:
        integers, floats = (FULL_RANGE["value_range"][x] for x in ("deeper or signed", "float"))
    values = arguments(
        ranges={"integer": integers, "float": floats},
        ground=ground_of(reading),
        bands=reading.bands and [*reading.bands],
        xmp=not reading.former,
    )
    return [standalone.decode, standalone.read, f"READING = dict({values})"]


def reading_caveats(reading: PixelReading) -> list[str]:
    if not (reading.bands or reading.integer_range or reading.float_range):
        return []
    return [
        "Pillow cannot read colour of more than 8 bits, or further bands. For such a file, give "
        "the code its samples [H,W,bands] in place of its path, as from tifffile.imread."
    ]
