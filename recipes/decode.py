"""Decode datasets, files and typed lines: `python -m recipes.decode --help`."""

from framework.config.entrypoint import command

if __name__ == "__main__":
    command("decode", "framework.commands.decode.decode")
