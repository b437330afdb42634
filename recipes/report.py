"""Compare many runs, in tables and curves: `python -m recipes.report --help`."""

from framework.cli.entrypoint import command
from framework.commands.report import report

if __name__ == "__main__":
    command("report", report)
