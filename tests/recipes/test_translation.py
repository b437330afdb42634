"""Whole runs of pix2pix and CUT, against their methods written out."""

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import metrics as skimage
from torch.nn import functional

import framework
from framework.commands.evaluate import evaluate
from framework.commands.predict import predict
from framework.training.job import prepare
from tests.launching import result, series, weights
from tests.recipes.cases import cut, pix2pix
from tests.unpaired import noise, save

pytestmark = pytest.mark.slow


def trained(recipe, folder, *overrides):
    return framework.run(framework.compose(recipe, [*overrides, f"run_dir={folder}"])).folder


def follow(recipe, tmp_path, chosen, losses):
    """Take three steps with torch's Adam. `losses` yields the generator's, and then the judge's."""
    chosen += ("precision=float64", "optimizer.decay_from=1", "optimizer.average_decay=null")
    chosen += ("optimizer.lr=1e-3", "optimizer.warmup_steps=0", "dataset.eval_split=none")
    first, last = (trained(recipe, tmp_path / str(n), *chosen, f"steps={n}") for n in (0, 3))
    net = framework.load(first).train()
    judge = set(net.discriminator_b.parameters())
    groups = [x for x in net.parameters() if x not in judge], net.discriminator_b.parameters()
    adams = [torch.optim.Adam(group, 1e-3, (0.5, 0.999)) for group in groups]
    for step, batch in enumerate(
        framework.batches(framework.compose(recipe, [*chosen, "steps=3"]))
    ):
        a, b = (torch.tensor(batch[key]).double().permute(0, 3, 1, 2) for key in "ab")
        keys = ("train/loss", "train/discriminator_loss")
        for key, adam, loss in zip(keys, adams, losses(net, batch, a, b), strict=True):
            adam.zero_grad()
            loss.backward()
            adam.step()
            assert series(last, key)[step + 1] == pytest.approx(loss.item(), abs=1e-7)
    for name, array in weights(last).items():
        np.testing.assert_allclose(array, net.state_dict()[name], atol=1e-6, err_msg=name)


def test_pix2pix_follows_the_method(tmp_path):
    def losses(net, batch, a, b):
        def judged(image, is_real):
            logits = net.discriminator_b(torch.cat([a, image], 1))
            return functional.binary_cross_entropy_with_logits(
                logits, logits.detach() * 0 + is_real
            )

        fake = net.a2b(a)
        yield 3 * judged(fake, 1) + 2 * functional.l1_loss(fake, b)
        yield judged(b, 1) + judged(fake.detach(), 0)

    chosen = (*pix2pix.CASE.tiny, "task.adversarial_weight=3", "task.adversarial=gan")
    follow("pix2pix", tmp_path, chosen, losses)


@pytest.mark.parametrize("fast", [False, True])
def test_cut_follows_the_method(tmp_path, fast):
    def losses(net, batch, a, b):
        def mirrored(x):
            pairs = zip(x, batch["mirror"], strict=True)
            return torch.stack([each.flip(2) if fast and flag else each for each, flag in pairs])

        def maps(x):
            down = net.a2b.down
            deep = down(x)
            return [x, down[0].conv(x), down[1].conv(down[0](x)), deep + net.a2b.blocks[0](deep)]

        def contrast(real, fake):
            terms = []
            for layer, (key, query) in enumerate(zip(maps(real), maps(fake), strict=True)):
                both = (net.heads[layer](x).flatten(2) for x in (key, mirrored(query)))
                for k, q, ids in zip(*both, batch[f"patches_{layer}"], strict=True):
                    assert len(set(ids)) == 10
                    k, q = (functional.normalize(x[:, ids].T, eps=1e-6) for x in (k.detach(), q))
                    terms.append(functional.cross_entropy(q @ k.T / 0.5, torch.arange(10)))
            return torch.stack(terms).mean()

        fake = net.a2b(mirrored(a))
        nce = contrast(a, fake) if fast else (contrast(a, fake) + contrast(b, net.a2b(b))) / 2
        yield (net.discriminator_b(fake) - 1).square().mean() + 3 * nce
        yield ((net.discriminator_b(b) - 1) ** 2 + net.discriminator_b(fake.detach()) ** 2).mean()

    chosen = (f"task.flip_equivariance={fast}", f"task.identity={not fast}", "task.nce_weight=3")
    follow("cyclegan", tmp_path, (*cut.TINY, "task.pool_size=0", *chosen), losses)


def test_cuts_patches_reach_every_position_and_differ_by_row():
    batches = framework.batches(framework.compose("cyclegan", [*cut.TINY, "steps=40"]))
    drawn = np.concatenate([batch["patches_0"] for batch in batches])
    assert set(drawn.ravel()) == set(range(64)) and len(np.unique(drawn, axis=0)) == len(drawn)


@pytest.mark.exhaustive
def test_the_default_pix2pix_learns(tmp_path):
    metrics = result(trained("pix2pix", tmp_path, "hardware=cpu", "steps=100"))["metrics"]
    assert metrics["eval/psnr"] > metrics["eval/psnr_untranslated"] + 8


def test_scores_are_scikit_images_and_a_worse_run_says_so(tmp_path, caplog, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index in range(8):
        image, split = noise(index, 16, 20), "train" if index < 4 else "test"
        save(tmp_path / f"{split}A/{index}.png", image // 2 + noise(-index % 99, 16, 20) // 2)
        save(tmp_path / f"{split}B/{index}.png", image)
    chosen = ("dataset=paired", f"dataset.path={tmp_path}", "hardware=cpu", "model.skip=false")
    run = trained("pix2pix", tmp_path / "run", *chosen, "steps=1", "task.adversarial_weight=0")
    assert not any(name.startswith("discriminator") for name in weights(run))
    assert "worse than their inputs" in (run / "report.html").read_text()
    out = predict(framework.compose("predict", [f"run={run}", f"input={tmp_path / 'testA'}"]))
    again = result(evaluate(framework.compose("evaluate", [f"run={run}"])))["metrics"]
    assert "worse than their inputs" in caplog.text
    metrics = {k: x for k, x in result(run)["metrics"].items() if k.startswith("eval/")}
    assert {key: again[key] for key in metrics} == pytest.approx(metrics, rel=1e-4)
    for end, folder in (("", out), ("_untranslated", tmp_path / "testA")):
        pairs = [
            [np.asarray(Image.open(x / f"{index}.png")) for x in (tmp_path / "testB", folder)]
            for index in range(4, 8)
        ]
        psnr = np.mean([skimage.peak_signal_noise_ratio(*pair) for pair in pairs])
        ssim = np.mean([skimage.structural_similarity(*pair, channel_axis=2) for pair in pairs])
        assert metrics[f"eval/psnr{end}"] == pytest.approx(psnr, abs=0.01)  # files have 8 bits
        assert metrics[f"eval/ssim{end}"] == pytest.approx(ssim, abs=0.001)


@pytest.mark.parametrize(
    ("recipe", "chosen", "counts"),
    [
        ("pix2pix", ["model=pix2pix", "task.adversarial_weight=1"], (54_413_955, 2_768_705)),
        ("cyclegan", ["task=cut", "model=cyclegan"], (11_378_179, 2_764_737, 560_384)),
    ],
)
def test_the_published_networks_have_the_official_sizes(recipe, chosen, counts):
    from framework.engines.lightning.models.cyclegan import Translator

    job = prepare(framework.compose(recipe, [*chosen, "image_size=256"]))
    with torch.device("meta"):
        parts = Translator(job.architecture).children()
    assert tuple(sum(x.numel() for x in part.parameters()) for part in parts) == counts


@pytest.mark.parametrize("has_norm", [True, False])
def test_a_discriminator_may_do_without_the_generators_norm(has_norm):
    from framework.engines.lightning.models.cyclegan import Translator

    chosen = ["model.norm=instance", f"model.discriminator_norm={has_norm}"]
    network = Translator(prepare(framework.compose("cyclegan", chosen)).architecture)
    parts = network.a2b, network.discriminator_b
    found = [any(isinstance(x, torch.nn.InstanceNorm2d) for x in y.modules()) for y in parts]
    assert found == [True, has_norm]
