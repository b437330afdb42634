import pytest

import framework
from tests.engines.accumulation_cases import *  # noqa: F403
from tests.engines.runner_cases import *  # noqa: F403

pytestmark = [
    pytest.mark.slow,
    pytest.mark.typical(
        "logged_rate",
        "format_1",
        "dropout_in",
        "loaded_weights",
        "cached_gradient",
        "[BYOL]",
        "shipped_target",
        "no_checkpoint",
    ),
]


@pytest.fixture
def engine():
    return "tensorflow"


@pytest.fixture
def features_of():
    return lambda network, images: network(images).numpy()


def test_a_parameter_that_no_checkpoint_would_hold_is_refused(train):
    with pytest.raises(framework.UserError, match=r"Unsaved .*predictor\.0\.bias"):
        train("task._target_=tests.engines.tensorflow.byol.Unsaved", "+task.options.momentum=0.9")
