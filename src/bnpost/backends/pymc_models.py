"""A network as a PyMC model that a user can read, sample and extend."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bnpost.backends.names import Labels, Names
from bnpost.backends.pymc_session import quiet_pymc
from bnpost.backends.sticks import Sums
from bnpost.core.arrays import Floats


def model(
    labels: Labels, alphas: Sequence[Floats], counts: Sequence[Floats], sums: Sums | None
) -> Any:
    """Build a Dirichlet for each table, and the likelihood. Axes are (*parents, child)."""
    with quiet_pymc() as pm, pm.Model(coords=labels.coords, model=None) as built:
        tables = {v: declare_table(labels.table(v), alphas[v], counts[v]) for v in labels.order}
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


def assembled(coords: Mapping[str, Sequence[Any]], parts: Iterable[Callable[[], object]]) -> Any:
    """Build a model of parts, each of which declares its own variables."""
    with quiet_pymc() as pm, pm.Model(coords=coords, model=None) as built:
        for declare in parts:
            declare()
    return built


def declare_table(names: Names, alphas: Floats, counts: Floats) -> Any:
    """Add a table and its likelihood to the model that is being built."""
    with quiet_pymc() as pm:
        if alphas.shape[-1] == 1:
            return pm.Data(names.parameters, np.ones(alphas.shape), dims=names.dims)
        table = pm.Dirichlet(names.parameters, a=alphas, dims=names.dims)
        if (counts % 1).any():  # A Multinomial takes no fractions.
            pm.Potential(names.counts, (counts * pm.math.log(table)).sum())
        elif counts.any():
            whole = counts.astype(np.int64)
            pm.Multinomial(names.counts, whole.sum(-1), table, observed=whole, dims=names.dims)
    return table
