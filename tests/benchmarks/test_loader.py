import pytest
import torch

from benchmarks import loader

TINY = loader.Workload(image_size=32, batch_size=4, strength=1.0, blur=0.5)


@pytest.fixture(params=["memory", "files"])
def source(request, tmp_path):
    source, name = (
        loader.small_images(None) if request.param == "memory" else loader.photos(None, tmp_path)
    )
    assert "generated stand-ins" in name
    return source


@pytest.mark.parametrize("pillow", [False, True])
def test_both_sides_deliver_the_same_amount(source, pillow):
    ours = loader.our_loader(TINY, source, 1)
    theirs = loader.their_loader(TINY, source, 1, pillow)
    for count in (1, 3):
        pairs = list(zip(ours(count), theirs(count), strict=True))
        assert len(pairs) == count
        for batch, (*views, _) in pairs:
            images = torch.stack(views, 1).movedim(2, -1).numpy()
            assert (images.shape, images.dtype) == (batch["image"].shape, batch["image"].dtype)
            assert 0 <= images.min() < images.max() <= 1


def test_the_ratio_is_of_medians_and_against_the_faster_rival(capsys):
    loader.show("title", {loader.OURS: [90, 100, 500], "slow": [5, 5, 5], "fast": [1, 20, 21]})
    assert "5.0 times" in capsys.readouterr().out
