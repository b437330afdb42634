"""Decode a dataset's images once, for faster training: `python -m recipes.pack --help`."""

from framework.cli.entrypoint import command
from framework.commands.pack import pack

if __name__ == "__main__":
    command("pack", pack)
