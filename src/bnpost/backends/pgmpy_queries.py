"""One query by pgmpy's variable elimination."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import opt_einsum

from bnpost.backends.pgmpy_models import Families, network_of
from bnpost.core.arrays import Floats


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


def cells(families: Families, targets: Sequence[int], seen: Mapping[int, int]) -> float:
    """Count the cells that `eliminate` works through, from the path that pgmpy will ask for."""
    operands: list[object] = []
    for child, (parents, table) in families.items():
        if scope := [v for v in (*parents, child) if v not in seen]:
            axes = tuple(0 if v in seen else slice(None) for v in (*parents, child))
            operands += [table[axes], scope]
    path = opt_einsum.contract_path(*operands, list(targets), optimize="greedy")[1]
    # NumPy's einsum has 52 labels, and variables of one state can use them up at no cost.
    return float(path.opt_cost) / 2 if max(path.scale_list) <= 24 else np.inf
