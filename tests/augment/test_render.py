import pytest

from framework.data.loader import host_batches
from tests.augment.reference import CASES, assert_conforms


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_host_renderer_matches_the_reference(case):
    feed = case.feed()
    assert_conforms(host_batches(feed, threads=2), feed)
