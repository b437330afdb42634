from pathlib import Path

import torch.distributed as dist

from framework.engines.lightning.tasks.simclr import SimCLR


class Noting(SimCLR):
    def __init__(self, settings, architecture):
        super().__init__(settings, architecture)
        with Path(f"rank{dist.get_rank()}.txt").open("a") as notes:
            print(settings.task.temperature, file=notes)
