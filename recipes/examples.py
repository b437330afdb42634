"""List and draw the examples of one class: `python -m recipes.examples --help`."""

from framework.config.entrypoint import command

if __name__ == "__main__":
    command("examples", "framework.commands.examples.examples")
