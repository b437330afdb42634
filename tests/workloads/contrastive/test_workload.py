import numpy as np
from PIL import Image

import framework
from framework.arrays import concatenate_pass
from framework.training.job import prepare


def metrics_of(workload, labels, logits):
    count = len(labels)
    batch = {"id": np.arange(count), "mask": np.ones(count, bool), "label": labels}
    batch |= {"features": np.eye(10)[labels], "logits": logits}
    kept = {name: workload.condense(name, batch) for name in ("eval", "bank")}
    assert not any("logits" in each for each in kept.values())
    outputs = {name: concatenate_pass([each], count) for name, each in kept.items()}
    return workload.evaluate(outputs, None, final=False).metrics


def test_the_probe_is_scored_without_keeping_its_logits():
    workload = prepare(framework.compose("simclr", ["hardware=cpu"])).workload
    metrics = metrics_of(workload, np.array([0, 4, 5, 0]), np.tile(-np.arange(10.0), (4, 1)))
    assert (metrics["eval/top1"], metrics["eval/top5"]) == (2 / 4, 3 / 4)


def test_a_single_class_has_no_accuracy(tmp_path):
    for shade, split in enumerate(["train", "train", "val"]):
        (folder := tmp_path / "photos" / split / "cat").mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), shade).save(folder / f"{shade}.png")
    data = ["dataset=folder", f"dataset.path={tmp_path}/photos", f"data_dir={tmp_path}"]
    workload = prepare(framework.compose("simclr", [*data, "batch_size=2"])).workload
    assert not workload.has_baseline()
    metrics = metrics_of(workload, np.zeros(2, int), np.ones((2, 1)))
    assert metrics.keys() == {"eval/count", "eval/effective_rank", "eval/spread"}
