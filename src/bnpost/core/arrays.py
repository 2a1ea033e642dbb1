"""Names for array types, and small tools for arrays."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Codes = NDArray[np.int16]
Words = NDArray[np.uint64]

_Array = TypeVar("_Array", bound=NDArray[Any])


def frozen(array: _Array) -> _Array:
    """Make an array that we own read-only, and return it."""
    array.setflags(write=False)
    return array


def occurring(numbers: Ints, size: int) -> tuple[Ints, Ints]:
    """Return sorted values that include all these numbers below `size`, and each number's place.

    There are no more values than numbers.
    """
    if size <= len(numbers):
        return np.arange(size), numbers
    if len(numbers) == 1:
        return numbers, np.zeros(1, np.int64)
    return np.unique(numbers, return_inverse=True)
