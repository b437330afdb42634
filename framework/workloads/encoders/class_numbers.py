"""Matching a dataset's classes to a classifier's: numbers like ImageNetV2's, or other spellings."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from framework.data.fingerprints import fingerprint_of
from framework.data.sources.class_names import ClassNames
from framework.data.sources.imagenet import synsets
from framework.workloads.encoders.model import ImageModel

_DIGITS = 10
_BY_CHANCE = 0.05  # a top-5 accuracy on ImageNet; guessing has 0.005

_log = logging.getLogger(__name__)


def numbers_of(classes: Sequence[str]) -> list[int]:
    """Return the classes' values if they are distinct whole numbers, and else nothing."""
    numbers = [int(name) for name in classes if name.isdecimal()]
    return numbers if len(set(numbers)) == len(classes) else []


def matched(
    model: ImageModel, classes: Sequence[str], has_train: bool, insist: bool = False
) -> ImageModel:
    """Return the model, knowing which of its labels each numbered or respelt class is.

    If its own classes are numbers, equal values match. For an ImageNet model a number is an index,
    unless the dataset seems to count classes of its own and the user does not `insist`.
    """
    if not (numbers := numbers_of(classes)):
        names, exact = ClassNames(model.classes), set(classes)
        found = ((name, names.label(name, is_cell=False)) for name in classes)
        return _with_aliases(
            model, {x: n for x, n in found if n is not None and model.classes[n] not in exact}
        )
    own = [] if set(classes) <= set(model.classes) else numbers_of(model.classes)
    if model.classes == synsets() and _are_indices(numbers, has_train, insist):
        own = list(range(len(model.classes)))
        _log.info(
            "The classes' numbers are taken as ImageNet's indices: %s is %s.",
            *(classes[0], (model.descriptions or model.classes)[numbers[0]]),
        )
    labels = {number: label for label, number in enumerate(own)}
    aliases = {name: labels[x] for name, x in zip(classes, numbers, strict=True) if x in labels}
    return _with_aliases(model, aliases)


def _with_aliases(model: ImageModel, aliases: dict[str, int]) -> ImageModel:
    digest = fingerprint_of(model.digest, aliases)  # since cached outputs hold the labels
    return replace(model, aliases=aliases, digest=digest) if aliases else model


def takes_indices(model: ImageModel) -> bool:
    return bool(model.aliases) and model.classes == synsets()


def warn_if_by_chance(model: ImageModel, metrics: Mapping[str, float]) -> None:
    if takes_indices(model) and metrics.get("eval/top5", 1) < _BY_CHANCE:
        _log.warning(
            "The classifier does no better than chance, so the numbers may not be ImageNet's "
            "indices, which count the sorted synsets from 0. For classes of your own, "
            "probe.enabled=true scores the model's features."
        )


def _are_indices(numbers: list[int], has_train: bool, insist: bool) -> bool:
    first, last, count = min(numbers), max(numbers), len(synsets())
    if last == count:
        _log.warning(
            "The classes are numbered up to 1000, and ImageNet's indices end at 999. Two orders "
            "count from 1, the devkit's and that of the sorted synsets, so neither is assumed. "
            "To score the classifier, name the classes by synset, or by index from 0."
        )
    if last >= count:
        return False
    is_count = first <= 1 and last - first + 1 == len(numbers) < count
    if is_count and (has_train or len(numbers) <= _DIGITS) and not insist:
        _log.info(
            "The classes %d to %d are taken as the dataset's own. If they are ImageNet's indices, "
            "evaluate with probe.enabled=false.",
            *(first, last),
        )
        return False
    return True
