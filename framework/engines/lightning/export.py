"""Writing a network as ONNX, for plain PyTorch, or for its own library."""

import io
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from framework.arrays import Arrays
from framework.engine_api.engine import ExportSpec, ImageFunction
from framework.engines.lightning.models.encoders import pooled
from framework.errors import UserError

_OPSET = 18


class _Named(nn.Module):
    def __init__(self, spec: ExportSpec) -> None:
        super().__init__()
        self.network, self.call, self.names = spec.network, spec.call, spec.outputs

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        outputs = self.call(self.network, image)
        return {name: outputs[name] for name in self.names}


def _write_onnx(spec: ExportSpec, path: Path) -> ImageFunction:
    import onnxruntime

    with _tracing("onnx"):
        program = torch.onnx.export(
            _program(spec),
            input_names=["image"],
            output_names=list(spec.outputs),
            opset_version=_OPSET,
            verbose=False,
        )
        assert program is not None
        axes: Any = program.model.graph.inputs[0].shape
        names = {0: "batch", 2: "height", 3: "width"} if spec.side_multiple else {0: "batch"}
        program.rename_axes({str(axes[axis]): name for axis, name in names.items()})
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with this machine's paths
        program.model.metadata_props.update({k: json.dumps(x) for k, x in spec.notes.items()})
        path.write_bytes(program.model_proto.SerializeToString())
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names_out = list(spec.outputs)
    return _channels_last(
        lambda x: dict(zip(names_out, session.run(names_out, {"image": x}), strict=True))
    )


def _write_torch(spec: ExportSpec, path: Path) -> ImageFunction:
    archive = io.BytesIO()
    with _tracing("torch"):
        program = _program(spec)
        for node in program.graph.nodes:
            node.meta.pop("stack_trace", None)  # with this machine's paths
        torch.export.save(program, archive)
    state = dict(spec.network.state_dict())
    with path.open("wb") as file:
        packed = torch.frombuffer(archive.getbuffer(), dtype=torch.uint8)  # pickle inflates bytes
        torch.save({"state_dict": state, "program": packed} | spec.notes, file)
    with _tracing("torch"):
        saved = torch.load(path, weights_only=True)
        module = torch.export.load(io.BytesIO(saved["program"].numpy())).module()
    return _channels_last(
        lambda x: {key: y.detach().numpy() for key, y in module(torch.from_numpy(x)).items()}
    )


def _write_backbone(spec: ExportSpec, path: Path) -> ImageFunction:
    assert spec.backbone is not None
    module = spec.backbone.module
    with path.open("wb") as file:
        torch.save(module.state_dict(), file)
    module.load_state_dict(torch.load(path, weights_only=True))
    return _channels_last(
        lambda x: {"features": pooled(module(torch.from_numpy(x))).detach().numpy()}
    )


WRITERS = {"onnx": _write_onnx, "torch": _write_torch, "backbone": _write_backbone}


def write(file_format: str, spec: ExportSpec, path: Path) -> ImageFunction:
    return WRITERS[file_format](spec, path)


def _program(spec: ExportSpec) -> torch.export.ExportedProgram:
    height, width, channels = spec.shape
    free = dict.fromkeys((0, 2, 3) if spec.side_multiple else (0,), torch.export.Dim.DYNAMIC)
    example = torch.zeros(2, channels, height, width)  # an axis of length 1 would be fixed
    return torch.export.export(_Named(spec).eval(), (example,), dynamic_shapes=(free,))


def _channels_last(function: ImageFunction) -> ImageFunction:
    def wrapped(images: np.ndarray) -> Arrays:
        outputs = function(np.ascontiguousarray(images.transpose(0, 3, 1, 2)))
        return {key: x.transpose(0, 2, 3, 1) if x.ndim == 4 else x for key, x in outputs.items()}

    return wrapped


@contextmanager
def _tracing(name: str) -> Iterator[None]:
    """Silence the exporters' warnings, and shorten their errors, which fill pages."""
    try:
        with ExitStack() as stack, warnings.catch_warnings(action="ignore"):
            for logger in map(logging.getLogger, ("torch.onnx", "onnxscript", "onnx_ir")):
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.ERROR)
            yield
    except OSError:
        raise
    except Exception as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UserError(
            f"torch cannot write this model with format={name}: {cause}\n"
            "Try another format, or use the run's weights.safetensors."
        ) from error
