"""A dataset of your own: any class with `__len__` and `__getitem__`."""

import numpy as np

ROWS, COLUMNS = np.mgrid[:32, :32]


class Fabrics:
    """Woven on demand in random colours, so that it runs anywhere. Yours would open files."""

    classes = ("hoops", "stripes", "checks", "dots")
    thread_safe = True  # the loader's threads may call __getitem__ at the same time

    def __init__(self, split: str, count: int) -> None:
        self.stream = ("train", "validation").index(split)  # a ValueError declines other splits
        self.labels = np.arange(count if split == "train" else count // 4) % len(self.classes)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
        rng = np.random.default_rng([self.stream, index])  # the same pixels every time
        label, period = int(self.labels[index]), rng.uniform(7, 11)
        across, down = ((axis / period + rng.random()) % 1 < 0.5 for axis in (ROWS, COLUMNS))
        pattern = (across, down, across ^ down, across & down)[label]
        colour = rng.random(3)
        return np.where(pattern[..., None], colour, (colour + 0.5) % 1), label
