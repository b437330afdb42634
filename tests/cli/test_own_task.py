from dataclasses import replace

import pytest

import framework

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("parent", ["classify", "finetune"])
def test_ones_own_task_file_gets_the_defaults_of_the_one_that_it_extends(tmp_path, parent):
    (tmp_path / "task").mkdir()
    (tmp_path / "task/mine.yaml").write_text(f"defaults: [{parent}, _self_]\n_target_: mine.Task\n")
    mine = framework.compose("classify", ["task=mine"], config_dir=tmp_path)
    theirs = framework.compose("classify", [f"task={parent}"])
    assert mine == replace(theirs, task=replace(theirs.task, _target_="mine.Task"))
