"""Compile a function with Numba. Modules that import this one are imported on first use."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., object])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: _Function) -> _Function:
    """Compile on the first call, keep the code on disk, and let other threads run beside it."""
    return cast(_Function, numba.njit(cache=True, nogil=True, _nrt=True, **_OPTIONS)(function))


def inner(function: _Function) -> _Function:
    """Compile a part of a kernel. Python must not call it, which spares compiling a wrapper."""
    return cast(_Function, numba.njit(no_cpython_wrapper=True, _nrt=True, **_OPTIONS)(function))


def leaf(function: _Function) -> _Function:
    """Like `inner`, for a part that makes and returns no array, and so counts no references."""
    return cast(_Function, numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function))
