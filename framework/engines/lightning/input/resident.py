"""The resident loader: the whole set lies on the device as uint8, and is rendered there.

The order and the draws come from the same NumPy code as the host loader's. A thread computes them
for many steps ahead, and they reach the device in copies that nobody waits for.
"""

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from framework.augment.operations.photometric import SampleIndex
from framework.data.feed import Feed, Shard
from framework.data.loader_support import resident_set
from framework.data.order import batch_rows, shard_size
from framework.engines.lightning.input.render import Draws, Renderer, mixed_columns
from framework.engines.lightning.input.transfer import has_streams
from framework.errors import UserError
from framework.rng.namespace import NUMPY, Array

_PLAN_ROWS = 2**15


class _Plan(NamedTuple):
    """Holds consecutive steps, along axis 0 of every array: NumPy's, and tensors once uploaded."""

    id: Array  # [steps, rows]
    label: Array
    target: Array  # [steps, rows, K], or () if the feed has none
    source: Array  # [steps, rows * views]: the stored image of each view
    draws: Draws


class ResidentSet:
    """Holds a copy of a feed's images on a device, and serves any steps of that feed."""

    def __init__(self, feed: Feed, device: torch.device) -> None:
        storage = resident_set(feed)
        self._feed, self._labels, self._device = feed, storage.labels, device
        try:
            self.images = torch.tensor(np.ascontiguousarray(storage.images), device=device)
        except torch.OutOfMemoryError as error:
            raise UserError(
                f"loader=resident cannot fit {storage.images.nbytes / 2**30:.1f} GiB of images "
                f"on {device}.\nUse loader=host."
            ) from error
        self.renderer = Renderer(feed.policy).to(device)

    def batches(self, steps: range, shard: Shard) -> Generator[dict[str, Tensor]]:
        """Yield the shard's part of each batch, with channels-first images."""
        self._feed.columns(shard.parts)  # refuses a batch that cannot be cut so
        span = max(1, _PLAN_ROWS // shard_size(self._feed.batch_size, shard))
        spans = [steps[first : first + span] for first in range(0, len(steps), span)]
        with ThreadPoolExecutor(1, thread_name_prefix="loader") as pool:
            plans = (pool.submit(self._plan, each, shard) for each in spans)
            upcoming = next(plans, None)
            while upcoming:
                plan, upcoming = _tree_map(self._upload, upcoming.result()), next(plans, None)
                for index in range(len(plan.id)):
                    yield self._batch(_tree_map(lambda x, index=index: x[index], plan))

    def _plan(self, steps: range, shard: Shard) -> _Plan:
        feed, policy, size = self._feed, self._feed.policy, self.images.shape[1:3]
        rows = batch_rows(NUMPY, feed, np.array(steps), shard)
        key = policy.keys(NUMPY, feed.seed, rows.epoch, rows.position)
        draws = Draws(
            policy.draw_box(NUMPY, key, *size),
            policy.draw_window(NUMPY, key, *size),
            policy.draw_photometric(NUMPY, key, SampleIndex(feed.seed, rows.epoch, rows.id)),
            policy.draw_blend(NUMPY, key) if policy.mix else (),
        )
        draws = _tree_map(lambda x: x.reshape(len(steps), -1, *x.shape[3:]), draws)
        source = np.maximum(rows.id, 0)
        labels = np.where(rows.mask, self._labels[source], -1).astype(np.int64)
        targets = () if feed.targets is None else feed.targets_at(rows.id)
        return _Plan(rows.id, labels, targets, source.repeat(policy.views or 1, axis=1), draws)

    def _upload(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array.astype(np.float32) if array.dtype.kind == "f" else array)
        if has_streams(self._device):
            tensor = tensor.pin_memory()
        return tensor.to(self._device, non_blocking=True)

    def _batch(self, step: _Plan) -> dict[str, Tensor]:
        image, mask = self.renderer(self.images[step.source], step.draws), step.id >= 0
        if self._feed.policy.views is not None:
            image = image.unflatten(0, (len(mask), -1))
        if not self._feed.shuffled:
            image.masked_fill_(~mask.view(-1, *[1] * (image.ndim - 1)), 0)
        batch = {"image": image, "label": step.label, "id": step.id, "mask": mask}
        if self._feed.targets is not None:
            batch["target"] = step.target
        if step.draws.blend:
            batch |= mixed_columns(batch, step.draws.blend)
        return batch


def _tree_map(function: Callable[..., Any], tree: Any) -> Any:
    """Apply `function` to each array in nested named tuples."""
    if not isinstance(tree, tuple):
        return function(tree)
    return type(tree)(*(_tree_map(function, branch) for branch in tree))
