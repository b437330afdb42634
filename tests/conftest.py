import atexit
import gc
import os
import shutil
import tempfile
import warnings
from pathlib import Path

import pytest

from framework.engine_api.loading import imported_engines
from framework.offline import stay_offline

pytest.register_assert_rewrite(
    "tests.launching", "tests.engines.runner_cases", "tests.engines.validation_cases"
)

stay_offline()
os.environ["NO_GCE_CHECK"] = "true"
os.environ["WANDB_MODE"] = "offline"
for part in ("STATS", "META", "MACHINE_INFO"):
    os.environ[f"WANDB_X_DISABLE_{part}"] = "true"
# Inside a SLURM job, a test's signal would requeue that job.
for name in [name for name in os.environ if name.startswith("SLURM_")]:
    del os.environ[name]
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# The compiled steps run a few times each, so tuning their machine code would not pay.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
# Tandem's cache is a temporary one. Downloaded models and the list of fonts stay where they are.
_user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
for name, folder in {
    "HF_HOME": "huggingface",
    "TORCH_HOME": "torch",
    "MPLCONFIGDIR": "matplotlib",
}.items():
    os.environ.setdefault(name, str(_user_cache / folder))
os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(prefix="tandem-tests-")
atexit.register(shutil.rmtree, os.environ["XDG_CACHE_HOME"], ignore_errors=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The files with whole runs go first, so that no process is left with one at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("recipes", "docs", "released"))
    for item in items:
        for mark in item.iter_markers("typical"):
            if not any(part in item.name for part in mark.args):
                item.add_marker("exhaustive")
    gc.freeze()  # the libraries that have just been imported


@pytest.fixture(scope="session")
def real_photos(tmp_path_factory):
    from tests.samples import write_photos

    return write_photos(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="session")
def every_format(tmp_path_factory):
    from tests.samples import write_formats

    return sorted(write_formats(tmp_path_factory.mktemp("formats")).iterdir())


@pytest.fixture(autouse=True)
def one_engine():
    """With both in this process, every later run goes to a worker, which sees no monkeypatch."""
    before = imported_engines()
    yield
    if len(before) < 2 <= len(imported_engines()):
        warnings.warn("This test imported a second engine.", stacklevel=1)
