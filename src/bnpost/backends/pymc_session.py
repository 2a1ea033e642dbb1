"""Import and run PyMC without its chatter, and without a C compiler."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_LOCATOR = "pytensor.link.numba.cache.NumbaPyTensorCacheLocator"


@contextmanager
def quiet_pymc() -> Iterator[Any]:
    """Yield the `pymc` module, with its logs and warnings held back until the block ends."""
    # Both libraries set their loggers' levels on import, so a level set here would not hold.
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            import pymc
            import pytensor

            # What runs once is interpreted; the samplers ask for Numba where it pays.
            flags = pytensor.config.change_flags(mode="FAST_COMPILE", cxx="", floatX="float64")
            with flags, _own_locator():
                yield pymc
    finally:
        logging.disable(before)


@contextmanager
def _own_locator() -> Iterator[None]:
    """Let PyTensor find its own code, which it cannot if NUMBA_CACHE_LOCATOR_CLASSES is set."""
    from numba import config

    if not (listed := getattr(config, "CACHE_LOCATOR_CLASSES", "")):
        yield
        return
    config.CACHE_LOCATOR_CLASSES = f"{_LOCATOR},{listed}"
    try:
        yield
    finally:
        config.CACHE_LOCATOR_CLASSES = listed
