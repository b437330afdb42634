"""The few array functions that the sample order and the draws are written over.

NumPy supplies them to the host loader and TensorFlow to the graph loader, so both run the same
code. That code keeps to int64, float64 and bool, to these functions, to `+ - * / // %`,
comparisons, `&` on booleans and indexing with `...`, and never branches on an array's values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy array or a tensor
_Unary: TypeAlias = Callable[[Array], Array]
_Binary: TypeAlias = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class ArrayNamespace:
    """Functions of two or three arrays broadcast them, and get arrays, never Python numbers."""

    integers: _Unary  # an array, a number or nested lists as int64, with fractions truncated
    reals: _Unary  # as float64; a Python float must not pass through float32 on the way
    bitwise_and: _Binary
    bitwise_xor: _Binary
    right_shift: _Binary
    minimum: _Binary
    maximum: _Binary
    where: Callable[[Array, Array, Array], Array]
    round: _Unary  # to the nearest whole number, as float64; halves go to the even one
    sqrt: _Unary
    exp: _Unary
    smallest: _Unary  # the minimum along the last axis
    sort: _Unary  # along the last axis
    take: _Binary  # table[index] as int64, of a NumPy array or nested Python ints
    # `then` if the condition holds everywhere; only otherwise is the last argument called.
    if_all: Callable[[Array, Array, Callable[[], Array]], Array]
    condensed: _Unary  # the array, or optionally its first column if that broadcasts to the same


NUMPY = ArrayNamespace(
    integers=lambda x: np.asarray(x, np.int64),
    reals=lambda x: np.asarray(x, np.float64),
    bitwise_and=np.bitwise_and,
    bitwise_xor=np.bitwise_xor,
    right_shift=np.right_shift,
    minimum=np.minimum,
    maximum=np.maximum,
    where=np.where,
    round=np.rint,
    sqrt=np.sqrt,
    exp=np.exp,
    smallest=lambda x: x.min(axis=-1),
    sort=np.sort,
    take=lambda table, index: np.asarray(table, np.int64)[index],
    if_all=lambda condition, then, otherwise: then if condition.all() else otherwise(),
    condensed=lambda x: x[..., :1] if (x == x[..., :1]).all() else x,
)
