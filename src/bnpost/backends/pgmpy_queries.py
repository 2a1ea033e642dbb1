"""One query by pgmpy's variable elimination."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import opt_einsum

from bnpost.backends.pgmpy_models import Families, network_of
from bnpost.core.arrays import Floats

# pgmpy checks no size, and the time that it takes grows with the square of the variables.
_MOST_PRODUCTS = 2**21
_MOST_TABLES = 300
_MOST_AXES = 24  # NumPy limits an array's axes, and a variable of one state takes one at no cost


def eliminate(families: Families, targets: Sequence[int], seen: Mapping[int, int]) -> Floats:
    """Return P(targets | seen), with an axis for each target.

    pgmpy notices neither impossible evidence nor underflow, so the caller must rule them out.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # pgmpy imports its own deprecated module
        from pgmpy.inference import VariableElimination

    states = {v: range(table.shape[-1]) for v, (_, table) in families.items()}
    # The other orders drop one of two identical factors.
    factor = VariableElimination(network_of(families, states)).query(
        list(targets), dict(seen), elimination_order="greedy", show_progress=False
    )
    return np.asarray(factor.values, dtype=np.float64)


def affordable(families: Families, targets: Sequence[int], seen: Mapping[int, int]) -> bool:
    """Say whether `eliminate` is quick, from the contraction path that pgmpy will ask for."""
    if len(families) > _MOST_TABLES:
        return False
    operands: list[object] = []
    for child, (parents, table) in families.items():
        if scope := [v for v in (*parents, child) if v not in seen]:
            axes = tuple(0 if v in seen else slice(None) for v in (*parents, child))
            operands += [table[axes], scope]
    path = opt_einsum.contract_path(*operands, list(targets), optimize="greedy")[1]
    return bool(path.opt_cost <= _MOST_PRODUCTS and max(path.scale_list) <= _MOST_AXES)
