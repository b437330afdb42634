"""Commands, one module for each: `python -m recipes.simclr`."""
