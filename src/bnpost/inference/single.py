"""One query on one network whose tables are known, handed to pgmpy wherever pgmpy is safe."""

import math
from collections.abc import Sequence

import numpy as np

from bnpost.backends import pgmpy_queries
from bnpost.core.arrays import Floats
from bnpost.core.domain import Domain, Variable
from bnpost.core.graph import Dag
from bnpost.core.mixture import Ensemble
from bnpost.core.model import Model
from bnpost.inference.averaging import relevant
from bnpost.inference.contraction import LEAST_SAFE
from bnpost.inference.evidence import Evidence
from bnpost.inference.logs import log_sum, normalised
from bnpost.inference.plan import Scope, greedy_plan
from bnpost.inference.relevance import LEFT_OUT
from bnpost.inference.targets import Targets

# pgmpy checks no size, and the time that it takes grows with the square of the variables.
_MOST_CELLS = 2**20
_MOST_TABLES = 300


def conditional(model: Model, targets: Scope, evidence: Evidence, logs: Floats) -> Floats:
    """Return P(targets | evidence), flat. `logs` is our own log P(targets, evidence)."""
    only = np.zeros(1, dtype=np.int64)
    members = relevant(Ensemble.of(model), only, Targets(targets), evidence)[0]
    kept = np.flatnonzero(members != LEFT_OUT).tolist()
    scopes = [tuple(v for v in (*model.dag.parents[c], c) if v not in evidence.seen) for c in kept]
    if (
        not 0 < len(kept) <= _MOST_TABLES
        or log_sum(logs, 0) < math.log(LEAST_SAFE)
        or greedy_plan(scopes, targets, model.domain.cards).cells > _MOST_CELLS
    ):
        return normalised(logs)
    return _by_pgmpy(model, kept, targets, evidence).ravel()


def _by_pgmpy(model: Model, kept: Sequence[int], targets: Scope, evidence: Evidence) -> Floats:
    """Ask the network of the kept tables. A soft finding becomes a child that is seen."""
    cards = model.domain.cards
    families = {v: (model.dag.parents[v], model.tables[v]) for v in kept}
    for v in {parent for child in kept for parent in model.dag.parents[child]} - {*kept}:
        families[v] = (), np.full(cards[v], 1 / cards[v])  # it is seen, so any table will do
    seen = {v: int(codes[0]) for v, codes in evidence.seen.items() if v in families}
    for v in sorted(evidence.soft.keys() & families.keys()):
        likelihood = np.exp(evidence.soft[v])
        families[len(cards) + v] = (v,), np.hstack([likelihood, 1 - likelihood])
        seen[len(cards) + v] = 0

    ids = {v: i for i, v in enumerate(sorted(families))}
    tables = tuple(families[v][1] for v in ids)
    domain = Domain.of(Variable(f"{i:09}", (*range(t.shape[-1]),)) for i, t in enumerate(tables))
    dag = Dag(tuple(tuple(ids[parent] for parent in families[v][0]) for v in ids))
    return pgmpy_queries.eliminate(
        Model(domain, dag, tables), [ids[v] for v in targets], {ids[v]: seen[v] for v in seen}
    )
