import numpy as np
import pytest
import torch

import framework
from tests.commands.cases import call, write_weights
from tests.engines.vit_cases import DETAILED, small

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("file_format", ["onnx", "torch", "backbone"])
def test_a_vit_with_interpolated_positions_passes_exports_own_comparison(file_format, tmp_path):
    pytest.importorskip("timm")
    run = write_weights(tmp_path / "run", "lightning", small(options=DETAILED, drop_path=0.1))
    path = call("export", f"run={run}", f"format={file_format}")
    if file_format == "onnx":
        session = pytest.importorskip("onnxruntime").InferenceSession(path)
        images = torch.randn(5, 3, 8, 8)
        (found,) = session.run(["features"], {"image": images.numpy()})
        np.testing.assert_allclose(found, framework.load(run)(images).detach(), atol=1e-4)
    else:
        saved = torch.load(path)
        assert any(name.endswith("reg_token") for name in saved.get("state_dict", saved))
