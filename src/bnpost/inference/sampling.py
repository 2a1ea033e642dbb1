"""Forward sampling: each variable after its parents (Henrion, 1988).

Only the table rows that some case reads are made, so a table's size costs nothing.
"""

import numpy as np

from bnpost.core.arrays import Codes, Floats, Ints, occurring
from bnpost.core.domain import MISSING
from bnpost.core.graph import Dag
from bnpost.core.mixture import Ensemble
from bnpost.core.model import Model
from bnpost.inference.draws import log_dirichlet
from bnpost.inference.evidence import Evidence
from bnpost.inference.logs import log
from bnpost.inference.relevance import LEFT_OUT

_NO_EVIDENCE = Evidence()


def sample(model: Model, n: int, rng: np.random.Generator) -> Codes:
    """Return `n` cases, a column per variable."""
    ensemble = Ensemble.of(model)
    families, versions = ensemble.mixture.members[0], ensemble.mixture.versions
    codes, _ = forward(ensemble, families, versions, np.zeros(n, np.int64), rng)
    return np.ascontiguousarray(codes.T)


def forward(
    ensemble: Ensemble,
    families: Ints,
    versions: Ints,
    networks: Ints,
    rng: np.random.Generator,
    *,
    drawn: bool = False,
    evidence: Evidence = _NO_EVIDENCE,
    forced: Codes | None = None,
) -> tuple[Codes, Floats]:
    """Sample networks of one graph. Return codes (variable, case) and log likelihood weights.

    Case i comes from the network `networks[i]`, whose row of `versions` picks its counts. It has
    the mean tables or, if `drawn`, one draw of them. `forced` has the states that experiments
    set in each case, and MISSING elsewhere.
    """
    dag = Dag(tuple(() if f == LEFT_OUT else ensemble.mixture.families[f][1] for f in families))
    codes, weights = np.zeros((len(dag), len(networks)), np.int16), np.zeros(len(networks))
    for v, state in evidence.seen.items():
        codes[v] = state
    for child in dag.order:
        if families[child] == LEFT_OUT:
            continue
        values, rows = ensemble.rows(families[child], {v: codes[v] for v in dag.parents[child]})
        settings = values.shape[1]
        if len(versions) > 1 or len(rows) != len(networks):
            rows = networks * settings + rows
        used, rows = occurring(rows, len(versions) * settings)
        table = values[versions[used // settings, child], used % settings]
        logs = log_dirichlet(table, rng, 1) if drawn else log(table / table.sum(1, keepdims=True))
        if child in evidence.seen:
            weights += logs[rows, codes[child]]
            continue
        codes[child] = choose(np.exp(logs), rows, rng)
        if forced is not None:
            np.copyto(codes[child], forced[child], where=forced[child] != MISSING)
        if child in evidence.soft:
            weights += evidence.soft[child][codes[child], 0]
    return codes, weights


def choose(table: Floats, rows: Ints, rng: np.random.Generator) -> Ints:
    """Draw a state from each of these rows of a table. A state of probability zero never comes."""
    bounds = table.cumsum(1).T
    point = rng.random(len(rows)) * bounds[-1][rows]
    states = np.zeros(len(rows), dtype=np.int64)
    for bound in bounds[:-1]:
        states += point >= bound[rows]
    return states
