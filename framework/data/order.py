"""Which example goes where: a function of the seed and the step, with no state."""

from typing import NamedTuple

from framework.config.checks import check_batch_divides
from framework.data.feed import Feed, Shard
from framework.errors import UserError
from framework.rng import keys
from framework.rng.namespace import Array, ArrayNamespace


class Rows(NamedTuple):
    """The rows of a shard of a batch. Each field is [..., rows]."""

    epoch: Array
    position: Array  # within the epoch
    id: Array  # the example's index in the source; -1 for padding
    mask: Array  # false for padding


def permute(xp: ArrayNamespace, position: Array, size: int, seed: int, epoch: Array) -> Array:
    """Return the example at `position` of `epoch`. Each epoch permutes `range(size)`.

    This is the swap-or-not shuffle (Hoang, Morris and Rogaway, 2012), which takes a fixed number
    of rounds at any size: each round pairs the positions, and tosses a coin for each pair.
    """
    # A round halves the chance that two positions are still as far apart as they began.
    rounds = size.bit_length() + 12
    key = keys.fold(xp, keys.root(xp, seed, keys.ORDER), epoch)
    coins = keys.words(xp, key, rounds)
    pivots = (keys.words(xp, key, rounds, first=rounds) * 2**31 + coins // 2) % size
    position = xp.integers(position)
    for turn in range(rounds):
        partner = pivots[..., turn] - position
        partner = xp.where(partner < 0, partner + size, partner)
        pair = xp.bitwise_and(xp.maximum(position, partner), xp.integers(2**32 - 1))
        swap = keys.scramble(xp, xp.bitwise_xor(pair, coins[..., turn])) < 2**31
        position = xp.where(swap, partner, position)
    return position


def shard_size(batch_size: int, shard: Shard) -> int:
    """Return the number of rows that each shard holds."""
    if not 0 <= shard.part < shard.parts:
        raise ValueError(f"There is no part {shard.part} among {shard.parts} shards.")
    check_batch_divides(batch_size, shard.parts)
    return batch_size // shard.parts


def batch_rows(xp: ArrayNamespace, feed: Feed, step: Array, shard: Shard = Shard()) -> Rows:  # noqa: B008
    """Return the shard's rows at `step`, which is a scalar or an array of steps."""
    size = len(feed.source if feed.pool is None else feed.pool)
    count = shard_size(feed.batch_size, shard)
    offsets = xp.integers(list(range(shard.part * count, (shard.part + 1) * count)))
    place = xp.integers(step)[..., None] * feed.batch_size + offsets
    if not feed.shuffled:
        mask = place < size
        return Rows(place * 0, place, xp.where(mask, place, xp.integers(-1)), mask)
    if size == 0:
        raise UserError("The training split has no examples.\nCheck dataset.train_split.")
    epoch, position = place // size, place % size
    original = feed.policy.repeat.original(position) if feed.policy.repeat else position
    ids = permute(xp, original, size, feed.seed, xp.condensed(epoch))
    return Rows(epoch, position, ids if feed.pool is None else xp.take(feed.pool, ids), place >= 0)
