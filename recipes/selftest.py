"""Check that this machine computes the right numbers: `python -m recipes.selftest --help`."""

from framework.cli.entrypoint import command
from framework.selftest.command import selftest

if __name__ == "__main__":
    command("selftest", selftest)
