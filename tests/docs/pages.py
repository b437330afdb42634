"""Following a page of the manual: writing its files, and running its commands and snippets."""

import os
import re
import shlex
import sys
import tomllib
from pathlib import Path

from framework.cli.registry import TRAINING_RECIPES
from tests.launching import ROOT, run

_NEEDS_AN_ACCELERATOR = {"hardware=gpu", "hardware=tpu"}


def follow(page, cwd, shortened, replaced):
    """Return all that was printed. Training gets `shortened`, and words are `replaced`."""
    printed = []
    for language, block in re.findall(
        r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M
    ):
        if named := re.match(r"# (\S+\.(?:py|yaml))\n", block):
            (cwd / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (cwd / named[1]).write_text(block)
        elif language == "python":
            printed.append(run(block, command=(sys.executable, "-c"), cwd=cwd).stdout)
        else:
            assert language == "sh"
            for line in block.replace("\\\n", "").splitlines():
                words = shlex.split(line, comments=True)
                words = [new for word in words for new in replaced.get(word, word).split("\n")]
                printed.append(_command(line, words, cwd, shortened) if words else "")
    return "".join(printed)


def _command(line, words, cwd, shortened):
    if words[0] == "srun":  # tests/slurm has a cluster
        words = words[words.index("python") :]
    if words[0] == "make":
        return run("--dry-run", *words[1:], command=("make", "-C", str(ROOT)), cwd=cwd).stdout
    if words[0] == "pip":  # tests/test_install.py installs
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        extras = re.search(r"'\.\[(.*)\]'", line)[1].split(",")
        assert {*extras} <= project["optional-dependencies"].keys()
        return ""
    if words[:2] != ["python", "-m"]:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        return run(line, command=("bash", "-c"), cwd=cwd, env={"PATH": path}).stdout
    if _NEEDS_AN_ACCELERATOR & {*words}:
        words = _only_composed(words)
    elif words[2].removeprefix("recipes.") in TRAINING_RECIPES and "--cfg" not in words:
        words = [*words, "hardware=cpu", *shortened] if "--help" not in words else words
    return run(*words[1:], command=(sys.executable,), cwd=cwd, warm="lightning").stdout


def _only_composed(words):
    """Of a sweep, take the first job."""
    return [*(word.partition(",")[0] for word in words if word != "--multirun"), "--cfg", "job"]
