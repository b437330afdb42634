import os
from pathlib import Path

import pytest

from framework.offline import stay_offline

pytest.register_assert_rewrite("tests.commands", "tests.engines.runner_cases")

stay_offline()
os.environ["WANDB_MODE"] = "offline"
for part in ("STATS", "META", "MACHINE_INFO"):
    os.environ[f"WANDB_X_DISABLE_{part}"] = "true"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def shared_data():
    """Real data, which is licensed for research only and so lies beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return folder
