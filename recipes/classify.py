"""Train an image classifier: `python -m recipes.classify --help`."""

from framework.config.entrypoint import main

if __name__ == "__main__":
    main("classify")
