"""One query by pgmpy's variable elimination."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from bnpost.backends.pgmpy_models import to_pgmpy
from bnpost.core.arrays import Floats
from bnpost.core.model import Model


def eliminate(model: Model, targets: Sequence[int], seen: Mapping[int, int]) -> Floats:
    """Return P(targets | seen), with an axis for each target.

    pgmpy notices neither impossible evidence nor underflow, so the caller must rule them out.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # pgmpy imports its own deprecated module
        from pgmpy.inference import VariableElimination

    # The other orders drop one of two identical factors.
    factor = VariableElimination(to_pgmpy(model, ids=True)).query(
        list(targets), dict(seen), elimination_order="greedy", show_progress=False
    )
    return np.asarray(factor.values, dtype=np.float64)
