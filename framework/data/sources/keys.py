"""Orders, hold-outs and fingerprints that depend on names and content alone."""

import hashlib
import json
import os
from collections.abc import Iterable

import numpy as np


def fingerprint_of(*parts: object) -> str:
    """A digest of arrays and JSON values."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype.str}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).ravel().data)
        else:
            digest.update(json.dumps(part, sort_keys=True).encode())
    return digest.hexdigest()[:16]


def _keys(names: Iterable[object], purpose: bytes) -> np.ndarray:
    """A number from 0 to 1 for each name."""
    digests = b"".join(
        hashlib.blake2b(os.fsencode(str(name)), digest_size=8, person=purpose).digest()
        for name in names
    )
    return (np.frombuffer(digests, "<u8") >> np.uint64(11)) / 2.0**53


def held_out(names: Iterable[object], share: float) -> np.ndarray:
    """A mask of about `share` of the names. No name's fate depends on the others."""
    return _keys(names, b"holdout") < share


def mixed_order(names: Iterable[object], labels: np.ndarray) -> np.ndarray:
    """A permutation in which every stretch holds each class in about its overall proportion."""
    keys = _keys(names, b"order")
    by_class = np.lexsort((keys, labels))
    _, first, counts = np.unique(labels[by_class], return_index=True, return_counts=True)
    rank = np.arange(len(labels)) - np.repeat(first, counts)
    # Each class is spread evenly from an offset of its own, or small classes would bunch mid-way.
    offset = np.repeat(_keys(range(len(counts)), b"offset"), counts)
    return by_class[np.argsort((rank + offset) / np.repeat(counts, counts), kind="stable")]
