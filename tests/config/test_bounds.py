import math
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import pytest

import framework
from framework.config.bounds import BelowOne, Count, LocalPath, OneOf, Positive, check_fields
from framework.errors import UserError


@dataclass
class Inner:
    count: Count | None = None
    decay: BelowOne = 0.0
    scale: Positive = 1.0
    modes: list[Annotated[str, OneOf("a", "b")]] = field(default_factory=list)
    folder: LocalPath = "here"


@dataclass
class Outer:
    inner: object  # as with `task`, the value's class has more fields than the annotation's


@pytest.mark.parametrize(
    ("name", "good", "bad", "allowed"),
    [
        ("count", [None, 1], [0, 1.5, True, "2"], "at least 1"),
        ("decay", [0, 0.999], [-0.1, 1, math.nan, None], "at least 0 and below 1"),
        ("scale", [1e-300, 2], [0, math.inf, math.nan], "above 0"),
        ("folder", ["a/b", Path("a"), "~"], ["", "gs://a"], "local"),
        ("folder", [], ["~no-such-user/a"], "home"),
    ],
)
def test_an_error_names_the_key_the_value_and_what_is_allowed(name, good, bad, allowed):
    for value in good:
        check_fields(Outer(Inner(**{name: value})), "group")
    for value in bad:
        named = re.escape(f"group.inner.{name}={value} ")
        with pytest.raises(UserError, match=f"{named}.*\n.*{allowed}"):
            check_fields(Outer(Inner(**{name: value})), "group")


def test_the_bad_item_of_a_list_is_named():
    with pytest.raises(UserError, match=r"^modes=c .*\n.*a, b"):
        check_fields(Inner(modes=["a", "c"]))


def test_a_setting_changed_in_python_is_checked_at_launch():
    settings = framework.compose("simclr")
    settings.task.head.out_dim = 0
    with pytest.raises(UserError, match=r"task\.head\.out_dim=0"):
        framework.run(settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "task"),
    [
        *((name, name) for name in ("simclr", "classify", "cyclegan", "seq2seq")),
        *(("classify", name) for name in ("finetune", "linear_eval", "distill")),
    ],
)
def test_a_shipped_task_takes_no_options(recipe, task):
    with pytest.raises(UserError, match=r"task\.options"):
        framework.compose(recipe, [f"task={task}", "+task.options.mine=1"])


def test_a_users_task_does_what_the_one_that_it_extends_does(tmp_path):
    (tmp_path / "task").mkdir()
    text = "defaults: [linear_eval, _self_]\n_target_: my.Task\nname: mine\noptions: {weight: 2}"
    (tmp_path / "task/mine.yaml").write_text(text)
    task = framework.compose("classify", ["task=mine"], config_dir=tmp_path).task
    assert (task.trains_head, task.keeps_classifier, task.options) == (False, False, {"weight": 2})
    with pytest.raises(UserError, match=r"task\.freeze=2"):
        framework.compose("classify", ["task=mine", "task.freeze=2"], config_dir=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("argument", ["--help", "batch_sise=8"])
def test_help_and_a_mistyped_key_do_not_wait_for_pydantic(argument):
    command = [sys.executable, "-X", "importtime", "-m", "recipes.simclr", argument]
    output = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "batch_size" in output.stdout + output.stderr
    assert "framework.config.bounds" in output.stderr and "pydantic" not in output.stderr
