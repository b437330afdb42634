"""Agreeing between the processes of a run, over the one collective that both engines supply."""

import pickle
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from framework.engines.protocol import Peers
from framework.errors import RunError, UserError
from framework.runs.signals import PAUSING

T = TypeVar("T")


def from_first(peers: Peers, produce: Callable[[], T]) -> T:
    return from_rank(peers, 0, produce)


def from_rank(peers: Peers, index: int, produce: Callable[[], T]) -> T:
    """Call `produce` on one rank alone. Every rank gets its value, or its explained error."""
    if peers.rank.count == 1:
        return produce()
    payload = b""
    if peers.rank.index == index:
        try:
            payload = pickle.dumps(produce())
        except (UserError, RunError) as error:
            payload = pickle.dumps(error)
    words = int(peers.total(np.array([-(-len(payload) // 8)], np.int64))[0])
    mine = np.frombuffer(payload.ljust(8 * words, b"\0"), np.int64)  # zeros on the other ranks
    value: T = pickle.loads(peers.total(mine).tobytes())
    if isinstance(value, UserError | RunError):
        raise value
    return value


def first_complaint(peers: Peers, own: str | None) -> str | None:
    """The message of the lowest rank that has one."""
    if peers.rank.count == 1:
        return own
    ranks = differing_ranks(peers, own is not None)
    return from_rank(peers, ranks[0], lambda: own) if ranks else None


def any_signal(peers: Peers, received: int | None) -> int | None:
    """A pausing signal that any rank has received."""
    if peers.rank.count == 1:
        return received
    counts = peers.total(np.array([received == number for number in PAUSING], np.int64))
    return next((int(n) for n, count in zip(PAUSING, counts, strict=True) if count), None)


def differing_ranks(peers: Peers, differs: bool) -> list[int]:
    """The ranks on which `differs` is true."""
    flags = np.zeros(peers.rank.count, np.int64)
    flags[peers.rank.index] = differs
    return np.flatnonzero(peers.total(flags)).tolist()
