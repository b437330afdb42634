"""Audit and preview a dataset: `python -m recipes.check --help`."""

from framework.config.audited import main

if __name__ == "__main__":
    main()
