"""`recipes.export`: a model for another runtime, which is checked there before it is kept."""

import importlib.util
import logging
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from framework.arrays import Arrays
from framework.commands.families import family_of
from framework.engine_api.engine import SAVED_MODEL_NOTES, ExportSpec
from framework.engine_api.loading import load_engine
from framework.errors import RunError, UserError, install_hint
from framework.files import PARTIAL_SUFFIX, read_json, write_json
from framework.runs.outputs import Outputs, output_folder
from framework.runs.overwriting import check_replaceable
from framework.runs.weights import PortableWeights
from framework.workloads.inference.commands import TEXT_FORMATS, ExportSettings
from framework.workloads.inference.script import script
from framework.workloads.inference.source import check_finite, digest_of, title_of, trusted_weights
from framework.workloads.sequences import exporting as text
from framework.workloads.sequences.inference import averaged

_TOLERANCE = 1e-3  # of the largest output; another order of summation costs about 1e-6
_NAMES = {
    "onnx": "model.onnx",
    "saved_model": "saved_model",
    "torch": "model.pt",
    "backbone": "backbone.pt",
    **{name: name for name in TEXT_FORMATS},
}
_LISTING = "exported_files.json"  # of a text model's folder
_IN_SAVED_MODEL = (SAVED_MODEL_NOTES, "fingerprint.pb", "saved_model.pb", "variables/variables.*")

_log = logging.getLogger(__name__)


def export(settings: ExportSettings) -> Path:
    weights = trusted_weights(settings)
    if settings.format in TEXT_FORMATS:
        return _export_text(settings, weights)
    build = family_of(weights).prepare_export(settings, weights)
    needed = ("onnx", "onnxscript", "onnxruntime") if settings.format == "onnx" else ()
    if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
        raise UserError(f"format=onnx needs {' and '.join(missing)}.\n" + install_hint("export"))
    path = _path(settings, weights)
    hardware = replace(settings.hardware, name="cpu")
    outputs = Outputs(settings, settings.format, named=bool(settings.output))
    is_folder = settings.format == "saved_model"
    with _writing_folder(path, settings) if is_folder else outputs.writing(path) as partial:
        engine = load_engine(settings.engine)
        engine.start(hardware)
        spec = build()
        source = engine.on_arrays(spec.network, spec.call, hardware)
        difference = _compare(
            title_of(settings), spec, source, engine.export(settings.format, spec, partial)
        )
    _log.info(
        "Read back and run, it differs from the source by %.1g of the largest output.", difference
    )
    code = script(settings.format, spec, f"Path({str(path)!a})")
    _log.info("This code uses it without Tandem:\n\n%s", code)
    _save_script(settings, spec, path)
    for caveat in spec.caveats:
        _log.warning("%s", caveat)
    return path


def _export_text(settings: ExportSettings, weights: PortableWeights | None) -> Path:
    text.check_exportable(settings, weights)
    assert weights and settings.run
    weights = averaged(weights, settings.run, settings.average)
    path = _path(settings, weights)
    with _writing_folder(path, settings) as partial:
        text.write(settings, weights, partial)
        write_json(partial / _LISTING, {"files": sorted(x.name for x in partial.iterdir())})
    return path


def _save_script(settings: ExportSettings, spec: ExportSpec, path: Path) -> None:
    """Keep the code beside the export. The user did not name that file, so none of theirs goes."""
    file = path.with_name("use_" + re.sub(r"\W", "_", path.name) + ".py")
    code = script(settings.format, spec, f"Path(__file__).with_name({path.name!a})")
    try:
        with Outputs(replace(settings, overwrite=False), "script", named=True).writing(file) as new:
            new.write_text(code, "utf-8")
    except UserError as error:
        _log.warning("The code is not saved: %s", str(error).partition("\n")[0])
    else:
        _log.info("The code is saved as %s", file)


def _path(settings: ExportSettings, weights: PortableWeights | None) -> Path:
    if settings.output is None:
        key = digest_of(weights) if weights else title_of(settings), settings.direction
        name = _NAMES[settings.format] + "_int8" * (settings.precision == "int8")
        return output_folder(settings, title_of(settings), key) / name
    path = Path(settings.output).expanduser().absolute()
    taken = {Path(name).suffix for name in _NAMES.values()} - {Path(_NAMES[settings.format]).suffix}
    if path.suffix.lower() in (taken | {".safetensors", ".json", ".jsonl", ".yaml"}) - {""}:
        raise UserError(
            f"output={settings.output} is not a name for format={settings.format}.\n"
            f"Use one like {_NAMES[settings.format]}, or another format."
        )
    return path


def _compare(
    title: str,
    spec: ExportSpec,
    source: Callable[[np.ndarray], Arrays],
    copy: Callable[[np.ndarray], Arrays],
) -> float:
    """Compare the export with its source, on other images and batch sizes than were traced."""
    height, width, channels = spec.shape
    generator, worst = np.random.default_rng(0), 0.0
    for count, columns in ((3, width), (1, width + spec.side_multiple)):
        images = generator.uniform(-1, 1, (count, height, columns, channels)).astype(np.float32)
        expected, found = source(images), copy(images)
        check_finite(title, "random images", *expected.values())
        for name in spec.outputs:
            ours, theirs = expected[name], found[name]
            gap = np.abs(ours - theirs).max() if ours.shape == theirs.shape else np.inf
            difference = float(gap / (np.abs(ours).max() or 1))
            if not difference <= _TOLERANCE:
                raise RunError(
                    f"The export's {name} differ from the source's by {difference:.2g} of their "
                    "largest value, so it was not kept.\nTry another format."
                )
            worst = max(worst, difference)
    return worst


@contextmanager
def _writing_folder(path: Path, settings: ExportSettings | None = None) -> Iterator[Path]:
    """Write a folder atomically, in place of an earlier export.

    With `overwrite=true` it joins other files, and replaces only those of its own names.
    """
    try:
        ours = not (path.exists() and any(path.iterdir())) or _is_export(path)
        if not (ours or (settings and settings.overwrite)):
            raise UserError(
                f"output={path} holds files that are not an earlier export's.\n"
                "Give a new or empty folder, or add overwrite=true."
            )
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, f".{path.name}.", path.parent) as scratch:
            yield Path(scratch, "new")
            if not ours:
                _merge(Path(scratch, "new"), path, settings)
                return
            if path.exists():
                path.rename(Path(scratch, "old"))
            Path(scratch, "new").rename(path)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error}.\nChoose another place.") from error


def _is_export(folder: Path) -> bool:
    """Tell whether it is an export with nothing added, such as TensorFlow Serving's warm-up."""
    if names := read_json(folder / _LISTING).get("files"):
        return all(file.name in (_LISTING, *names) for file in folder.iterdir())
    if not (folder / SAVED_MODEL_NOTES).is_file():
        return False
    own = {file for pattern in _IN_SAVED_MODEL for file in folder.glob(pattern)}
    return all(file in own or file.is_dir() for file in folder.rglob("*"))


def _merge(new: Path, folder: Path, settings: ExportSettings | None) -> None:
    moves = {file: folder / file.relative_to(new) for file in new.rglob("*") if file.is_file()}
    for target in moves.values():
        check_replaceable(settings, target, own_output=False)
    for file, target in moves.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)
