"""The resident loader: the whole set lies on the device as uint8, and is rendered there.

The order and the draws come from the same NumPy code as the host loader's. A thread computes them
for many steps ahead, and they reach the device in copies that nobody waits for.
"""

from collections import defaultdict
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from framework.augment.operations.photometric import SampleIndex
from framework.augment.policy import Policy
from framework.data.feed import Feed, Shard
from framework.data.loader_support import resident_set
from framework.data.order import Rows, batch_rows, shard_size
from framework.engines.lightning.input.render import Draws, Renderer, mixed_columns, stacked
from framework.engines.lightning.input.transfer import has_streams
from framework.errors import UserError
from framework.rng.namespace import NUMPY, Array

_PLAN_ROWS = 2**15


class _Plan(NamedTuple):
    """Holds consecutive steps, along axis 0 of every array: NumPy's, and tensors once uploaded."""

    id: Array  # [steps, rows]
    label: Array
    target: Array  # [steps, rows, K], or () if the feed has none
    patch_order: Array  # () if the policy has no patches
    sources: list[Array]  # of each entry, [steps, rows * views]: the stored image of each view
    draws: list[Draws]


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
        self.renderers = [Renderer(entry).to(device) for entry in feed.policy.entries]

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
        feed, policy = self._feed, self._feed.policy
        rows = batch_rows(NUMPY, feed, np.array(steps), shard)
        source, place = np.maximum(rows.id, 0), (feed.seed, rows.epoch, rows.position)
        return _Plan(
            rows.id,
            np.where(rows.mask, self._labels[source], -1).astype(np.int64),
            () if feed.targets is None else feed.targets_at(rows.id),
            policy.draw_patch_order(NUMPY, *place) if policy.patches else (),
            [source.repeat(entry.views or 1, axis=1) for entry in policy.entries],
            [self._draw(entry, rows) for entry in policy.entries],
        )

    def _draw(self, policy: Policy, rows: Rows) -> Any:
        feed, size = self._feed, self.images.shape[1:3]
        key = policy.keys(NUMPY, feed.seed, rows.epoch, rows.position)
        draws = Draws(
            policy.draw_box(NUMPY, key, *size),
            policy.draw_window(NUMPY, key, *size),
            policy.draw_photometric(NUMPY, key, SampleIndex(feed.seed, rows.epoch, rows.id)),
            policy.draw_blend(NUMPY, key) if policy.mix else (),
        )
        return _tree_map(lambda x: x.reshape(len(x), -1, *x.shape[3:]), draws)

    def _upload(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array.astype(np.float32) if array.dtype.kind == "f" else array)
        if has_streams(self._device):
            tensor = tensor.pin_memory()
        return tensor.to(self._device, non_blocking=True)

    def _batch(self, step: _Plan) -> dict[str, Tensor]:
        mask, entries = step.id >= 0, defaultdict(list)
        for renderer, source, draws in zip(self.renderers, step.sources, step.draws, strict=True):
            image = renderer(self.images[source], draws)
            if renderer.policy.views is not None:
                image = image.unflatten(0, (len(mask), -1))
            if not self._feed.shuffled:
                image.masked_fill_(~mask.view(-1, *[1] * (image.ndim - 1)), 0)
            entries[renderer.policy.name].append(image)
        batch = {name: stacked(views) for name, views in entries.items()}
        batch |= {"label": step.label, "id": step.id, "mask": mask}
        if self._feed.policy.patches:
            batch["patch_order"] = step.patch_order
        if self._feed.targets is not None:
            batch["target"] = step.target
        if blend := step.draws[0].blend:
            batch |= mixed_columns(batch, blend)
        return batch


def _tree_map(function: Callable[..., Any], tree: Any) -> Any:
    """Apply `function` to each array in nested lists and named tuples."""
    if isinstance(tree, list):
        return [_tree_map(function, branch) for branch in tree]
    if not isinstance(tree, tuple):
        return function(tree)
    return type(tree)(*(_tree_map(function, branch) for branch in tree))
