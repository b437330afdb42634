"""The operations that a policy lists. Each turns keys into parameters, and touches no pixels.

Keys and parameters are arrays of one shape, with an entry for each view of each example.
"""

from framework.augment.operations.crops import (
    AreaCrop,
    CenterCrop,
    NativeCrop,
    PixelCrop,
    Resize,
    SimclrCrop,
    ZoomCrop,
)
from framework.augment.operations.erasing import Cutout, RandomErasing
from framework.augment.operations.letterbox import Letterbox
from framework.augment.operations.mixing import Mix, Repeat
from framework.augment.operations.photometric import (
    AlternatingFlip,
    Blur,
    ColorDistortion,
    Flip,
    Normalize,
    QuarterTurn,
    Solarize,
    VerticalFlip,
)
from framework.augment.operations.windows import PadCrop, ResizeCenterCrop, ResizeCrop
