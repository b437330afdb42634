"""What the operations share: their order and their checks."""

from enum import IntEnum
from typing import Annotated, ClassVar

from framework.config.bounds import Range
from framework.config.values import require

Size = tuple[int, int]  # a view's height and width
Pixels = Annotated[int, Range(0, 2**20)]


class Stage(IntEnum):
    """The order in which renderers work. The values go into the keys, so they never change."""

    CROP = 10
    FLIP = 20
    VERTICAL_FLIP = 22
    QUARTER_TURN = 24
    COLOR = 30
    BLUR = 40
    SOLARIZE = 45
    CALLABLE = 50
    NORMALIZE = 60
    ERASE = 70
    MIX = 80
    REPEAT = 90
    PATCH_ORDER = 100


class Operation:
    """A built-in operation. `build_policy` checks its arguments against their annotations."""

    stage: ClassVar[Stage]

    def check(self, size: Size) -> None:
        """Raise `UserError` if the arguments conflict with each other, or with the view's size."""

    def _ordered(self, low: str, high: str) -> None:
        least, most = getattr(self, low), getattr(self, high)
        require(least <= most, high, most, f"at least {low}={least}")
