"""List the recipes: `python -m recipes`."""

import ast
from pathlib import Path

_TRAINING = ("simclr", "pretrain", "classify", "cyclegan", "pix2pix", "seq2seq")


def summaries() -> dict[str, str]:
    """Return what each recipe's docstring says before its command, without importing it."""
    paths = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    texts = {x.stem: ast.get_docstring(ast.parse(x.read_bytes())) or "" for x in paths}
    return {name: texts[name].partition(": `")[0] for name in dict.fromkeys([*_TRAINING, *texts])}


if __name__ == "__main__":
    print("Usage: python -m recipes.NAME [key=value ...]. Each takes --help.\n")
    for name, summary in summaries().items():
        print(f"  {name:<10}{summary}")
