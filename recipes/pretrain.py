"""Pretrain an image encoder with any method: `python -m recipes.pretrain --help`."""

from framework.cli.entrypoint import main
from framework.workloads.contrastive import PRETRAIN

if __name__ == "__main__":
    main(PRETRAIN)
