import numpy as np
import pytest
import torch
from torch.nn import functional

from framework.architectures.encoders import abilities
from framework.architectures.vit import bicubic_matrix
from framework.engines.lightning.models.network import build_network
from framework.engines.lightning.models.vit import patchify
from framework.engines.lightning.weights import export_weights, import_weights
from framework.workloads.decay import decayed_names
from tests.engines.vit_cases import DETAILED, KEEP, images, shaken, small


def encoder(precision="float64", **model):
    network = build_network(small(**model), 0, precision)
    import_weights(network, shaken(export_weights(network)))
    return network.encoder.eval()


def batch(height=12, width=12):
    return torch.tensor(images(height, width)).permute(0, 3, 1, 2)


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize(("inputs", "outputs"), [(37, 16), (14, 6), (3, 8), (5, 5), (1, 3), (4, 1)])
def test_the_matrix_is_torchs_bicubic_interpolation(inputs, outputs, antialias):
    units = torch.eye(inputs, dtype=torch.float64)[None, None]
    size = (inputs, outputs)
    expected = functional.interpolate(units, size, mode="bicubic", antialias=antialias)[0, 0].T
    np.testing.assert_allclose(bicubic_matrix(inputs, outputs, antialias), expected, atol=1e-12)


@pytest.mark.parametrize("options", [{}, DETAILED], ids=["plain", "detailed"])
@pytest.mark.parametrize("size", [12, 22])
def test_its_weights_give_the_same_tokens_in_timm(options, size):
    timm = pytest.importorskip("timm")
    ours, model = encoder(options=options), small(options=options | {"grid": 3}).model
    named, arrays = abilities(model).backbone(model, size, export_weights(ours))
    theirs = timm.create_model(named.name, num_classes=0, **named.options).double().eval()
    theirs.load_state_dict({name: torch.tensor(x) for name, x in arrays.items()})
    x = batch(size, size)
    torch.testing.assert_close(ours.tokens(x), theirs.forward_features(x), rtol=0, atol=1e-10)
    torch.testing.assert_close(ours(x), theirs(x), rtol=0, atol=1e-10)


def test_it_sees_only_the_kept_patches_and_knows_where_they_lie():
    vit, x, keep = encoder(options=DETAILED), batch(), torch.tensor(KEEP)
    x.requires_grad_()
    vit.tokens(x, keep)[..., 0].sum().backward()
    seen = patchify(x.grad, 4).abs().sum(2) > 0
    assert [row.nonzero().ravel().tolist() for row in seen] == np.sort(KEEP).tolist()
    backwards = torch.arange(9).flip(0).expand(len(x), -1)
    torch.testing.assert_close(vit.tokens(x, backwards)[:, 3:].flip(1), vit.tokens(x)[:, 3:])


def test_stochastic_depth_drops_a_branch_for_whole_images_and_keeps_its_mean():
    first, last = encoder(drop_path=0.25).train().blocks
    zeros, ones = torch.zeros(2, 4000, 3, 16).double() + torch.arange(2).view(2, 1, 1, 1)
    assert first.ls1(zeros, ones).equal(ones)
    torch.manual_seed(0)
    added = last.ls1(zeros, ones)
    assert added.unique().tolist() == [0, 4 / 3] and added.eq(added[:, :1, :1]).all()
    assert added.mean().item() == pytest.approx(1, abs=0.03)
    assert last.eval().ls1(zeros, ones).equal(ones)


@pytest.mark.parametrize(("dtype", "limit"), [(torch.bfloat16, 0.1), (torch.float16, 0.01)])
def test_mixed_precision_keeps_the_tokens_in_float32(dtype, limit):
    vit, x = encoder("float32", options=DETAILED), batch(8, 20).float()
    with torch.autocast("cpu", dtype):
        tokens = vit.tokens(x)
    assert tokens.dtype == torch.float32
    assert 0 < (tokens - vit.tokens(x)).abs().max() < limit


def test_only_its_matrices_decay():
    vit = encoder(options=DETAILED)
    layers = ("attn.qkv", "attn.proj", "mlp.fc1", "mlp.fc2")
    expected = ["stem.weight", *(f"blocks.{i}.{x}.weight" for i in range(2) for x in layers)]
    assert decayed_names(dict(vit.named_parameters()), vit) == expected
