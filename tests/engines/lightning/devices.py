"""The device of the conformance tests. `python -m benchmarks gpu` makes it a GPU."""

import os

import torch

DEVICE = torch.device(os.environ.get("TANDEM_TEST_DEVICE", "cpu"))


def as_arrays(batches):
    for batch in batches:
        last = {key: x.movedim(-3, -1) for key, x in batch.items() if x.ndim >= 4}
        yield {key: x.cpu().numpy() for key, x in (batch | last).items()}
