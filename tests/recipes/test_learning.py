"""Every method learns the digits: its own preset, on a narrower network and for a few seconds."""

from functools import cache
from unittest import mock

import pytest

import framework
from framework.workloads.contrastive.workload import Pretraining
from tests.recipes.method_cases import METHODS

pytestmark = pytest.mark.slow

NARROW = ("model.width=0.125", "batch_size=48", "steps=150", "optimizer.warmup_steps=5")
MARGIN = 0.05


@pytest.fixture(scope="module")
def pretrain(tmp_path_factory):
    @cache
    def run(*overrides):
        where = f"run_dir={tmp_path_factory.mktemp('learning')}"
        shared = ["hardware=cpu", "hardware.threads=1", "eval_every=0", where]
        with mock.patch.object(Pretraining, "_pictures", return_value=[]):  # t-SNE is slow
            return framework.run(framework.compose("pretrain", [*shared, *overrides]))

    return run


@pytest.mark.typical("simclr")
@pytest.mark.parametrize("task", ["simclr", *(case.name for case in METHODS)])
def test_it_beats_the_same_network_without_updates(task, pretrain):
    if task == "mae":
        metrics = pretrain("task=mae", "epochs=30").metrics
        untrained = metrics["eval/knn_top1_untrained"]
    else:
        teacher = []
        if task == "distill_features":
            teacher = [f"task.teacher={pretrain('task=supcon', *NARROW).folder}"]
        metrics = pretrain(f"task={task}", *NARROW, *teacher).metrics
        # BatchNorm's running statistics alone lift the score.
        untrained = pretrain(*NARROW, "steps=40", "optimizer.lr=0").metrics["eval/knn_top1"]
    print(f"{task}: {untrained:.3f} to {metrics['eval/knn_top1']:.3f}")
    assert metrics["eval/knn_top1"] > untrained + MARGIN
