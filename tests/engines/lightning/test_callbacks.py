"""The `lightning` settings: callbacks, the profiler and DDP's options."""

import json
from pathlib import Path

import pytest

import framework
from framework.engines.lightning.callbacks import build_callback
from tests.launching import ONE_LAYER, TINY, assert_same_bits, finish, series, start, torch_ranks

RUN = (*TINY, ONE_LAYER, "dataset.eval_split=none", "steps=4", "hardware.steps_per_call=4")
DIARY = (
    "+lightning.callbacks.mine._target_=tests.engines.lightning.watching.Diary",
    "+lightning.callbacks.mine.path=diary",
)


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *overrides: framework.run(framework.compose("simclr", [*RUN, *overrides]))


def diary(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.mark.slow
def test_a_callback_sees_each_step_and_a_profiler_prints_and_neither_changes_the_run(train, capfd):
    plain = train().folder
    moved = plain.rename(plain.with_name("plain"))
    watched = (*DIARY, "lightning.profiler=simple", "lightning.ddp.bucket_cap_mb=1")
    train(*watched, "stop_after=1")
    assert train(*watched).folder == plain
    assert_same_bits(plain, moved)
    assert diary("diary.0") == [[step, loss, 1, 0] for step, loss in series(moved).items()]
    assert capfd.readouterr().out.count("run_training_batch") == 2


@pytest.mark.slow
@pytest.mark.parametrize(("name", "row"), [("advanced", "ncalls"), ("pytorch", "aten::")])
def test_the_other_profilers_print_their_tables_and_leave_no_file(train, capfd, name, row):
    train(f"lightning.profiler={name}", "run_dir=run")
    assert row in capfd.readouterr().out
    assert [path.name for path in Path().iterdir()] == ["run"]


@pytest.mark.parametrize(
    "name",
    [
        "EMAWeightAveraging",
        "ModelPruning",
        "BackboneFinetuning",
        "EarlyStopping",
        "ModelCheckpoint",
    ],
)
def test_a_callback_that_would_change_the_run_is_refused(name):
    with pytest.raises(framework.UserError, match=rf"callbacks\.x\._target_=\S*{name} is refused"):
        build_callback("x", {"_target_": f"lightning.pytorch.callbacks.{name}"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        (["engine=tensorflow", "lightning.profiler=simple"], "engine=lightning"),
        (["lightning.profiler=xla"], "lightning.profiler=xla"),
        (["+lightning.callbacks.x=my.Callback"], r"lightning\.callbacks\.x\._target_"),
        ([DIARY[0]], r"callbacks\.mine\._target_.*'path'"),
        (["+lightning.callbacks.x._target_=builtins.dict"], "_target_=builtins.dict"),
        (
            ["+lightning.callbacks.x._target_=lightning.pytorch.callbacks.LearningRateMonitor"],
            r"lightning\.callbacks.*LearningRateMonitor",
        ),
    ],
)
def test_a_mistake_names_its_setting(train, overrides, named):
    with pytest.raises(framework.UserError, match=named):
        train(*overrides)


@pytest.mark.exhaustive
@pytest.mark.slow
def test_ddps_options_and_a_callback_change_nothing_on_two_ranks(tmp_path):
    ddp = ("lightning.ddp.bucket_cap_mb=0.001", "lightning.ddp.gradient_as_bucket_view=true")
    for name, more in {"plain": (), "watched": (*DIARY, *ddp)}.items():
        command = (*RUN, *more, f"run_dir={name}")
        ranks = [start(*command, cwd=tmp_path, env=x, warm="lightning") for x in torch_ranks(2)]
        for rank in ranks:
            finish(rank)
    assert_same_bits(tmp_path / "plain", tmp_path / "watched")
    for first, second in zip(*(diary(tmp_path / f"diary.{rank}") for rank in (0, 1)), strict=True):
        assert (first[0], first[2]) == (second[0], 2)
        assert (first[1] + second[1]) / 2 == pytest.approx(series(tmp_path / "plain")[first[0]])
    # Lightning's broadcast waits for the GPU, so it must not come between the steps of a call.
    assert 0 in [row[3] for row in diary(tmp_path / "diary.0")]
