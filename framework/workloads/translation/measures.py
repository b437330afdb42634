"""The scores of a translation, which training and `recipes.evaluate` share."""

from collections.abc import Callable, Mapping

import numpy as np

from framework.architectures.translator import TranslatorArchitecture
from framework.arrays import Arrays
from framework.evaluation import distances, fidelity
from framework.evaluation.formatting import format_metric
from framework.evaluation.metrics import describe
from framework.evaluation.random_features import random_features, standardised
from framework.workloads.translation.images import mean_errors, with_channels

Features = Callable[[np.ndarray], np.ndarray]  # of images [B,H,W,C] from -1 to 1

_UNTRANSLATED = "_untranslated"


def measure(
    architecture: TranslatorArchitecture,
    images: Arrays,
    aligned: bool,
    features: Features = random_features,
) -> Arrays:
    """Reduce a batch of a task's `infer` to each row's features and errors."""
    found = {f"features_{x}": features(images[x]) for x in ("a", "b", *architecture.directions)}
    for direction, (source, target) in architecture.routes.items():
        if (back := images.get(f"cycle_{source}")) is not None:
            found[f"cycle_error_{source}"] = mean_errors(back, images[source])
        truth = images[target]
        given = with_channels(images[source], truth.shape[-1])
        if given.shape[-1] < images[source].shape[-1]:  # merely dropping the colours earns nothing
            found[f"features_{direction}{_UNTRANSLATED}"] = features(given)
        for end, made in (("", images[direction]), (_UNTRANSLATED, given)) if aligned else ():
            unit = (made + 1) / 2, (truth + 1) / 2
            found[f"error_{direction}{end}"] = mean_errors(made, truth)
            found[f"psnr_{direction}{end}"] = fidelity.psnr(*unit)
            if min(truth.shape[1:3]) >= fidelity.SSIM_WINDOW:
                found[f"ssim_{direction}{end}"] = fidelity.ssim(*unit)
    return found


def mean_scores(found: Arrays, counts: Mapping[str, int]) -> dict[str, float]:
    """Average the errors of all rows but padding, and add the counts."""
    metrics = {}
    for name, values in found.items():
        if name.startswith("cycle_error"):
            metrics[f"eval/{name}"] = float(values[: counts[name[-1]]].mean())
        elif name.startswith(("error", "psnr", "ssim")):  # of pairs
            metrics[f"eval/{name}"] = float(values[: counts["a"]].mean())
    metrics |= {f"eval/count_{domain}": count for domain, count in counts.items()}
    return metrics | {"eval/count": sum(counts.values())}


def compared(
    found: Arrays, counts: Mapping[str, int], source: str, target: str, standardise: bool
) -> tuple[np.ndarray, ...]:
    """Return the features of the translations, of their inputs, and of the real targets."""
    key = f"features_{source}2{target}"
    inputs = found.get(key + _UNTRANSLATED, found[f"features_{source}"])
    made, given = found[key][: counts[source]], inputs[: counts[source]]
    real = found[f"features_{target}"][: counts[target]]
    return tuple(standardised(x, real) if standardise else x for x in (made, given, real))


def random_kids(
    architecture: TranslatorArchitecture, found: Arrays, counts: Mapping[str, int]
) -> dict[str, float]:
    metrics = {}
    for direction, domains in architecture.routes.items() if min(counts.values()) > 1 else ():
        made, given, real = compared(found, counts, *domains, standardise=True)
        once = np.ones((1, len(made))), np.ones((1, len(real)))
        for end, features in (("", made), (_UNTRANSLATED, given)):
            (kid,) = distances.kernel_distances(features, real, *once)
            metrics[f"eval/kid_{direction}{end}"] = float(kid)
    return metrics


def named(architecture: TranslatorArchitecture, metrics: dict[str, float]) -> dict[str, float]:
    """Drop the direction from a lone generator's keys. CUT keeps both, to compare with CycleGAN."""
    if architecture.is_two_way:
        return metrics
    plain = {key.replace(f"_{architecture.directions[0]}", ""): x for key, x in metrics.items()}
    return metrics | plain if architecture.projection else plain


def findings(architecture: TranslatorArchitecture, metrics: Mapping[str, float]) -> list[str]:
    """Say which translations are no closer to their target than the input is."""
    sentences = []
    for direction, (source, target) in architecture.routes.items():
        keys = (f"eval/{name}_{direction}" for name in ("psnr", "kid"))
        if not (key := next((key for key in keys if key in metrics), None)):
            continue
        score, before = metrics[key], metrics[key + _UNTRANSLATED]
        if score <= before if describe(key).direction == "maximize" else score >= before:
            sentences.append(
                f"From {source.upper()} to {target.upper()}, the translations are "
                f"{'no better' if score == before else 'worse'} than their inputs. "
                f"{describe(key).title.partition(',')[0]} is {format_metric(key, score)}, and "
                f"{format_metric(key, before)} without translating."
            )
    return sentences
