"""Compile a function with Numba. Modules that import this one are imported on first use."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., object])


def kernel(function: _Function) -> _Function:
    """Compile on the first call, keep the code on disk, and let other threads run beside it."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
