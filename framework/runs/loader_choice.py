"""Filling in the loader settings that were left to us."""

from collections.abc import Sequence
from dataclasses import replace

from framework.config.schema import LoaderSettings, Settings
from framework.data.feed import Stream
from framework.errors import UserError
from framework.runs.hardware import cores_per_process


def choose_loader(settings: Settings, feeds: Sequence[Stream]) -> LoaderSettings:
    """A loader that can deliver all of `feeds`."""
    loader, hardware, streaming = settings.loader, settings.hardware, settings.dataset.streaming
    if not streaming and (loader.cache or loader.shuffle_buffer):
        raise UserError("loader.cache and loader.shuffle_buffer need dataset.streaming=true.")
    local = hardware.tpu == "local"
    if loader.name == "auto":
        loader = replace(loader, name="host" if local and not streaming else "graph")
    for feed in feeds:
        feed.check_loader(loader.name)
    if loader.threads is None and local:  # a pod's hosts tune their own
        processes = (hardware.devices or 1) if settings.engine == "lightning" else 1
        loader = replace(loader, threads=cores_per_process(processes))
    return loader
