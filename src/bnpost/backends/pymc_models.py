"""A network as a PyMC model that a user can read, sample and extend."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from bnpost.backends.names import Labels
from bnpost.backends.pymc_session import quiet_pymc
from bnpost.backends.sticks import Sums
from bnpost.core.arrays import Floats


def model(
    labels: Labels, alphas: Sequence[Floats], counts: Sequence[Floats], sums: Sums | None
) -> Any:
    """Build a Dirichlet for each table, and the likelihood. Axes are (*parents, child)."""
    with quiet_pymc() as pm, pm.Model(coords=labels.coords, model=None) as built:
        tables = {v: _table(pm, labels, v, alphas[v], counts[v]) for v in labels.order}
        if sums is not None:
            logs = pm.math.log(pm.math.concatenate([tables[v].ravel() for v in sorted(tables)]))
            alike = defaultdict(list)
            for place, terms in enumerate(sums.terms):
                alike[terms.shape].append(place)
            parts = []
            for places in alike.values():
                products = logs[np.array([sums.terms[place] for place in places])].sum(axis=-1)
                parts.append((sums.weights[places] * pm.math.logsumexp(products, axis=-1)).sum())
            pm.Potential(labels.sums, sum(parts))
    return built


def _table(pm: Any, labels: Labels, v: int, alphas: Floats, counts: Floats) -> Any:
    if alphas.shape[-1] == 1:
        return pm.Data(labels.tables[v], np.ones(alphas.shape), dims=labels.dims[v])
    table = pm.Dirichlet(labels.tables[v], a=alphas, dims=labels.dims[v])
    if (counts % 1).any():  # A Multinomial takes no fractions.
        pm.Potential(labels.counts[v], (counts * pm.math.log(table)).sum())
    elif counts.any():
        whole = counts.astype(np.int64)
        pm.Multinomial(labels.counts[v], whole.sum(-1), table, observed=whole, dims=labels.dims[v])
    return table
