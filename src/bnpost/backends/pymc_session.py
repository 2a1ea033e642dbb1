"""Import and run PyMC without its chatter, and without a C compiler."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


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
            with pytensor.config.change_flags(mode="FAST_COMPILE", cxx="", floatX="float64"):
                yield pymc
    finally:
        logging.disable(before)
