"""Compare many runs: `python -m recipes.report --help`."""

from framework.config.entrypoint import command

if __name__ == "__main__":
    command("report", "framework.commands.report.report")
