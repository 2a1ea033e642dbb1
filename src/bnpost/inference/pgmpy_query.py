"""One query on a network whose tables are known, by pgmpy's variable elimination.

pgmpy is given the pruned and cut graph. It notices neither impossible evidence nor underflow, so
the probability of the evidence is first shown to be well above zero.
"""

import math

import numpy as np

from bnpost.backends import pgmpy_queries
from bnpost.core.arrays import Floats
from bnpost.core.mixture import Ensemble
from bnpost.core.model import Model
from bnpost.inference.averaging import average, relevant
from bnpost.inference.contraction import LEAST_SAFE
from bnpost.inference.evidence import Evidence
from bnpost.inference.plan import Scope
from bnpost.inference.relevance import LEFT_OUT
from bnpost.inference.targets import Targets


def conditional(model: Model, targets: Scope, evidence: Evidence) -> Floats | None:
    """Return P(targets | evidence), flat; or None where pgmpy cannot be relied on."""
    ensemble, cards = Ensemble.of(model), model.domain.cards
    members = relevant(ensemble, np.zeros(1, np.int64), Targets(targets), evidence)[0]
    kept = np.flatnonzero(members != LEFT_OUT).tolist()
    if not targets:
        return None
    families = {v: (model.dag.parents[v], model.tables[v]) for v in kept}
    for v in {parent for child in kept for parent in model.dag.parents[child]} - {*kept}:
        families[v] = (), np.full(cards[v], 1 / cards[v])  # it is seen, so any table will do
    seen = {v: int(codes[0]) for v, codes in evidence.seen.items() if v in families}
    # pgmpy's own soft evidence leaks into later queries, so each finding becomes a seen child.
    for v in sorted(evidence.soft.keys() & families.keys()):
        likelihood = np.exp(evidence.soft[v])
        families[len(cards) + v] = (v,), np.hstack([likelihood, 1 - likelihood])
        seen[len(cards) + v] = 0
    if not pgmpy_queries.affordable(families, targets, seen) or (
        _least_probability(model, evidence) < LEAST_SAFE
        and average(ensemble, Targets(()), evidence).item() < math.log(LEAST_SAFE)
    ):
        return None
    return pgmpy_queries.eliminate(families, targets, seen).ravel()


def _least_probability(model: Model, evidence: Evidence) -> float:
    """Bound P(evidence) from below, by each finding's chance in its least favourable row."""
    hard = [model.tables[v][..., evidence.seen[v]] for v in evidence.seen.keys() - evidence.cut]
    soft = [model.tables[v] @ np.exp(logs) for v, logs in evidence.soft.items()]
    return math.prod(float(chances.min()) for chances in (*hard, *soft))
