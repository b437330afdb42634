"""NVIDIA DALI's pipelines for JPEG files, on a CPU or a GPU."""

import itertools
import os
from collections.abc import Iterator
from typing import Any

from benchmarks.work import MEAN, MIN_AREA, STD, Images, Work


def pipeline(work: Work, images: Images, cores: int, device: str = "cpu") -> Iterator[Any]:
    """One view is decoded only within its crop. Each choice skips the work that it leaves out."""
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")  # DALI holds AWS's client
    from nvidia.dali import fn, pipeline_def, types

    decoder, area = "mixed" if device == "gpu" else "cpu", [MIN_AREA, 1.0]
    brightness, contrast, saturation, hue = work.jitter

    def around(centre: float, spread: float) -> Any:
        return fn.random.uniform(range=[centre - spread, centre + spread])

    def chance(probability: float) -> Any:
        return fn.random.coin_flip(probability=probability, dtype=types.BOOL)

    def finished(x: Any, mean: list[float], std: list[float]) -> Any:
        flip = fn.random.coin_flip()
        return fn.crop_mirror_normalize(x, mirror=flip, mean=mean, std=std, output_layout="HWC")

    def simclr_view(image: Any) -> Any:
        x = fn.random_resized_crop(
            image, size=work.size, random_area=area, interp_type=types.INTERP_CUBIC
        )
        if chance(0.8):
            x = fn.color_twist(
                x,
                brightness=around(1, brightness),
                contrast=around(1, contrast),
                saturation=around(1, saturation),
                hue=around(0, 360 * hue),
            )
        if chance(0.2):
            x = fn.saturation(x, saturation=0)
        if chance(work.blur):
            x = fn.gaussian_blur(x, window_size=work.blur_taps, sigma=around(1.05, 0.95))
        return finished(x, [0.0], [255.0])

    @pipeline_def(enable_conditionals=True)
    def graph(files: list[str]) -> Any:
        data, _ = fn.readers.file(files=files, random_shuffle=True)
        if work.policy == "simclr":
            image = fn.decoders.image(data, device=decoder)
            views = simclr_view(image), simclr_view(image)
        else:
            crop = fn.decoders.image_random_crop(data, device=decoder, random_area=area)
            resized = fn.resize(crop, resize_x=work.size, resize_y=work.size)
            views = finished(resized, [255 * x for x in MEAN], [255 * x for x in STD])
        return views

    gpu = 0 if device == "gpu" else None
    built = graph(
        list(images.items()), batch_size=work.batch_size, num_threads=cores, device_id=gpu
    )
    for _ in itertools.count():
        first = built.run()[0]
        yield first if device == "gpu" else first.as_array()
