import pytest

from tests.engines.validation_cases import *  # noqa: F403

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]


@pytest.fixture
def engine():
    return "tensorflow"
