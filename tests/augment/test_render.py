import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from framework.augment.policy import build_policy
from framework.augment.render import HostRenderer
from framework.data.feed import Feed
from framework.data.loader import host_batches
from framework.rng.namespace import NUMPY
from tests.augment.reference import CASES, SIMCLR, Pictures, assert_conforms, op, picture
from tests.launching import ROOT


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_host_renderer_matches_the_reference(case):
    feed = case.feed()
    assert_conforms(host_batches(feed, threads=2), feed)


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_sizes_on_either_side_of_each_vector_width(interpolation):
    sides = [1, 2, 3, 7, 8, 9, 10, 11, 31, 32, 33, 65]
    source = Pictures([picture(70 - side, side, c) for side in sides for c in (1, 3)])
    operations = [op("Resize", interpolation=interpolation), *SIMCLR[1:]]
    for size in sides:
        feed = Feed.one_pass(source, build_policy(operations, image_size=size, views=None), 24)
        assert_conforms(host_batches(feed, threads=1), feed)


@pytest.mark.parametrize(
    "box", [(-1, 0, 4, 4), (0, -1, 4, 4), (5, 0, 4, 4), (0, 5, 4, 4), (0, 0, 0, 4), (0, 0, 4, 0)]
)
def test_a_bad_box_is_an_error_and_not_a_stray_read(box):
    renderer = HostRenderer(build_policy([], image_size=8, views=1))
    draws = renderer.draw(renderer.policy.keys(NUMPY, 0, 0, [0]))._replace(
        boxes=np.array([[(*box, 0, 0, 8, 8)]])
    )
    out = np.empty((1, 1, 8, 8, 3), np.float32)
    with pytest.raises(ValueError, match="outside its image"):
        renderer.render_stack(out, picture(8, 8)[None], np.array([0]), draws)


def test_a_strided_image_is_read_rightly():
    source = Pictures([picture(20, 30).transpose(1, 0, 2), picture(20, 30)[::2, ::-1]])
    feed = Feed.one_pass(source, build_policy(SIMCLR, image_size=24, views=2), 2)
    assert_conforms(host_batches(feed, threads=1), feed)


RENDER = """
import hashlib
from framework.augment.kernels import render_views
from framework.data.loader import host_batches
from tests.augment.reference import CASES
(batch,) = host_batches(CASES[0].feed(), threads=2)
print(len(render_views.stats.cache_hits), hashlib.sha256(batch["image"]).hexdigest())
"""


@pytest.mark.exhaustive
@pytest.mark.skipif(sys.platform != "linux", reason="moves the user's cache folder as on Linux")
@pytest.mark.slow
def test_an_unwritable_package_caches_elsewhere_and_the_cache_changes_no_bit(tmp_path):
    package = tmp_path / "framework"
    shutil.copytree(ROOT / "framework", package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "augment" / "__pycache__").touch()  # unlike permissions, this stops root too

    def run(code, cache):
        env = {**os.environ, "XDG_CACHE_HOME": str(cache), "PYTHONPATH": str(ROOT)}
        env.pop("NUMBA_CACHE_DIR", None)
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env).split()

    first, second = run(RENDER, tmp_path / "cache"), run(RENDER, tmp_path / "cache")
    assert (first[0], second[0]) == (b"0", b"1")
    assert first[1] == second[1]
    nowhere = package / "errors.py"
    code = "from framework.augment.kernels import render_views as f; print(f.stats.cache_path)"
    assert run(code, nowhere) == [b"None"]
