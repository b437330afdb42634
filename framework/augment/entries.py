"""Reading and editing a policy's list of entries, with none of a user's code imported."""

from collections.abc import Collection, Mapping
from typing import Any

from framework.augment import operations
from framework.augment.operations.base import Stage
from framework.config.schema import AugmentationSettings
from framework.errors import UserError

_BUILT_IN = {f"{operations.__name__}.{name}": each for name, each in vars(operations).items()}

# The built-in operations and the argument that each shortcut is meant for.
_SHORTCUTS = {
    "min_area": ((operations.SimclrCrop, operations.AreaCrop, operations.ZoomCrop), "min_area"),
    "flip": ((operations.Flip,), "probability"),
    "vertical_flip": ((operations.VerticalFlip,), "probability"),
    "quarter_turn": ((operations.QuarterTurn,), "probability"),
    "strength": ((operations.ColorDistortion,), "strength"),
    "blur": ((operations.Blur,), "probability"),
    "cutout": ((operations.Cutout,), "size"),
}
_VIEW_SHORTCUTS = {"local_views": "count", "local_size": "size"}  # of an entry of `views`
# A policy that has the shortcut, where simclr has not.
_EXAMPLES = {"cutout": "cifar", "vertical_flip": "whole", "quarter_turn": "whole"}
_EXAMPLES |= dict.fromkeys(_VIEW_SHORTCUTS, "dino")


def check_shortcuts(settings: AugmentationSettings) -> None:
    """Refuse a shortcut whose value has not reached the resolved lists."""
    for name in _unused_shortcuts(settings):
        raise UserError(
            f"augmentation.{name}={getattr(settings, name)} would have no effect: no operation of "
            "this policy uses it.\n"
            f"Choose a policy that does (augmentation={_EXAMPLES.get(name, 'simclr')}), or unset "
            f"it with augmentation.{name}=null."
        )


def unset_bypassed_shortcuts(settings: AugmentationSettings, given: Collection[str]) -> None:
    """Unset the shortcuts that the user's edit of a list has cut off, but none that is `given`."""
    lists = tuple(f"augmentation.{name}" for name in ("train", "eval", "views"))
    if any(key.startswith(lists) for key in given):
        for name in _unused_shortcuts(settings):
            if f"augmentation.{name}" not in given:
                setattr(settings, name, None)


def _unused_shortcuts(settings: AugmentationSettings) -> list[str]:
    views = [entry for entry in settings.views if isinstance(entry, Mapping)]

    def is_used(name: str, value: float) -> bool:
        if name in _SHORTCUTS:
            return any(_uses(entry, name, value) for entry in settings.operations())
        return any(entry.get(_VIEW_SHORTCUTS[name]) == value for entry in views)

    values = {name: getattr(settings, name) for name in (*_SHORTCUTS, *_VIEW_SHORTCUTS)}
    return [name for name, x in values.items() if x is not None and not is_used(name, x)]


def normalising(entries: list[Any]) -> list[Any]:
    """Return the entry for `Normalize`, in a list that is empty if there is none."""
    return [dict(entry) for entry in entries if _stage(entry) == Stage.NORMALIZE]


def without(entries: list[Any], operation: type) -> list[Any]:
    return [entry for entry in entries if _built_in(entry) is not operation]


def starts_with_resize(entries: list[Any]) -> bool:
    return bool(entries) and _built_in(entries[0]) is operations.Resize


def normalised_like(entries: list[Any], example: list[Any]) -> list[Any]:
    """Return `entries` with the normalisation of `example` in place of their own."""
    others = [entry for entry in entries if _stage(entry) != Stage.NORMALIZE]
    late = (index for index, entry in enumerate(others) if _stage(entry) > Stage.NORMALIZE)
    place = next(late, len(others))
    return [*others[:place], *normalising(example), *others[place:]]


def _uses(entry: Mapping[str, Any], shortcut: str, value: float) -> bool:
    operation, (meant_for, argument) = _built_in(entry), _SHORTCUTS[shortcut]
    if operation is None:
        return value in entry.values()
    return operation in meant_for and entry.get(argument) == value


def _stage(entry: object) -> Stage:
    return getattr(_built_in(entry), "stage", Stage.CALLABLE)


def _built_in(entry: object) -> type | None:
    return _BUILT_IN.get(str(entry.get("_target_"))) if isinstance(entry, Mapping) else None
