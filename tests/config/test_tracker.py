import sys

import pytest
from omegaconf import OmegaConf

from framework.config.tracker import TrackerSettings, check_tracker
from framework.errors import UserError
from tests.launching import ROOT

OWN = "tests.training.trackers.test_own.Lines"


@pytest.mark.parametrize("name", ["none", "wandb", "tensorboard"])
def test_shipped_choices_fit_the_schema(name):
    shipped = OmegaConf.load(ROOT / "conf" / "tracker" / f"{name}.yaml")
    settings = OmegaConf.to_object(OmegaConf.merge(TrackerSettings, shipped))
    check_tracker(settings)
    assert settings.name == name


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (TrackerSettings("mlflow"), "tracker.name=mlflow"),
        (TrackerSettings("wandb", mode="ofline"), "tracker.mode=ofline"),
        (TrackerSettings("wandb", project="team/project"), "tracker.entity"),
        (TrackerSettings("wandb", tags=[""]), "tracker.tags"),
        (TrackerSettings("wandb", options={"a": 1}), "tracker.options"),
        (TrackerSettings("wandb", _target_=OWN), "tracker=wandb"),
        (TrackerSettings(_target_="absent.Tracker"), "tracker._target_=absent.Tracker"),
        (TrackerSettings(_target_="pathlib.Path"), "tracker._target_=pathlib.Path"),
        (TrackerSettings(_target_=OWN, options={"file": "a", "fiel": 1}), "fiel"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(UserError, match=message):
        check_tracker(settings)


def test_a_missing_extra_names_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    with pytest.raises(UserError, match=r"pip install 'tandem-recipes\[tensorboard\]'"):
        check_tracker(TrackerSettings("tensorboard"))
