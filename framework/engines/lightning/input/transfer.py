"""Bringing the host loader's batches to the device, and finishing them there if that is asked."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from framework.data.device_augment import DeviceAugmentFeed, unpacked
from framework.data.feed import Batch
from framework.engines.lightning.input.render import Renderer, mixed_columns, stacked

TensorBatch = dict[str, Tensor]


def has_streams(device: torch.device) -> bool:
    """Say whether a copy to the device can overlap its work, as on a GPU."""
    return device.type != "cpu" and hasattr(getattr(torch, device.type, None), "Stream")


def on_device(batches: Iterator[Batch], device: torch.device) -> Generator[TensorBatch]:
    """Move batches to the device. For a GPU, a thread pins and copies each on its own stream."""
    if not has_streams(device):
        for arrays in batches:
            yield {key: torch.from_numpy(x).to(device) for key, x in arrays.items()}
        return
    backend = torch.get_device_module(device)
    copying = backend.Stream(device)

    def send() -> tuple[TensorBatch, torch.Event] | None:
        if (arrays := next(batches, None)) is None:
            return None
        with backend.device(device), backend.stream(copying):
            pinned = {key: torch.from_numpy(x).pin_memory() for key, x in arrays.items()}
            batch = {key: x.to(device, non_blocking=True) for key, x in pinned.items()}
            return batch, copying.record_event()

    with ThreadPoolExecutor(1, thread_name_prefix="transfer") as pool:
        upcoming = pool.submit(send)
        while sent := upcoming.result():
            upcoming, (batch, copied) = pool.submit(send), sent
            computing = backend.current_stream(device)
            computing.wait_event(copied)
            for tensor in batch.values():  # or its memory could be reused while the step reads it
                tensor.record_stream(computing)
            yield batch


class DeviceAugmenter:
    """Finishes a `DeviceAugmentFeed`'s batch, whose images are channels-first."""

    def __init__(self, feed: DeviceAugmentFeed, device: torch.device) -> None:
        self._entries = {
            name: [(entry, Renderer(entry.feed.policy).to(device)) for entry in entries]
            for name, entries in feed.entries.items()
        }

    def __call__(self, batch: TensorBatch) -> TensorBatch:
        batch = dict(batch)
        for name, entries in self._entries.items():
            finished = []
            for entry, renderer in entries:
                columns = (batch.pop(key).flatten(0, 1) for key in entry.params)
                photometric, blend = unpacked(renderer.policy, *columns)
                sent = batch[name][:, entry.views] if renderer.policy.views else batch[name]
                views = renderer.finish(sent.flatten(0, -4).float() / 255, photometric, blend)
                finished.append(views.unflatten(0, sent.shape[:-3]))
                if blend:
                    batch |= mixed_columns(batch, blend)
            batch[name] = stacked(finished)
        return batch
