import numpy as np
import pytest

from framework.augment.policy import build_policy
from framework.data.feed import Feed
from framework.data.graph_support import check_graph_feed
from framework.data.source import InFiles, InMemory
from framework.errors import UserError

MEMORY = InMemory(np.zeros((1, 2, 2, 3), np.uint8), np.zeros(1, np.int64))


class Stored:
    def __init__(self, storage):
        self.storage = lambda: storage


def check(storage, operations=(), streaming=False):
    policy = build_policy(list(operations), image_size=2, views=None)
    check_graph_feed(Feed(Stored(storage), policy, batch_size=1, stop=1, streaming=streaming))


def test_a_source_that_only_python_can_read_is_refused():
    with pytest.raises(UserError, match="Use loader=host"):
        check(None)


def test_a_callable_is_refused_by_name():
    with pytest.raises(UserError, match=r"augmentation.train.0 \(sqrt\).*\nUse loader=host"):
        check(MEMORY, [{"_target_": "numpy.sqrt"}])


def test_the_first_file_of_another_format_is_named():
    with pytest.raises(UserError, match=r"c\.tif is a \.tif file.\nUse loader=host"):
        check(InFiles(["a.JPEG", "b.png", "c.tif"], np.zeros(3, np.int64)))


@pytest.mark.parametrize("storage", [None, MEMORY, InFiles(["a.jpg"], np.zeros(1, np.int64))])
def test_streaming_needs_records(storage):
    with pytest.raises(UserError, match=r"Set dataset\.streaming=false"):
        check(storage, streaming=True)


def test_a_stream_cannot_repeat_examples():
    with pytest.raises(UserError, match="Repeat needs random access"):
        check(object(), [{"_target_": "framework.augment.operations.Repeat"}], streaming=True)
