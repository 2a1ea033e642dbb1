"""Split the posterior variance of an answer among the rows of the tables.

By the law of total variance it is the variance between members plus the mean variance within one.
Within a member the rows are independent Dirichlets, and to first order a row with mean θ and total
pseudo-count α adds (Σ θ g² − (Σ θ g)²) / (α + 1), where g is the answer's gradient in θ. For the
answer P(t | e), θ g = P(t, cell | e) − P(t | e) P(cell | e). This is the delta method of
Van Allen, Singh, Greiner and Hooper (2008).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bnpost.core import progress
from bnpost.core.arrays import Floats, Ints
from bnpost.core.mixture import Ensemble
from bnpost.inference import averaging, contraction, factor_batch
from bnpost.inference.batches import alike
from bnpost.inference.contraction import Factor
from bnpost.inference.evidence import Evidence, indicator
from bnpost.inference.factor_batch import FactorBatch
from bnpost.inference.logs import log_sum
from bnpost.inference.plan import MAX_TOTAL_CELLS
from bnpost.inference.relevance import classes
from bnpost.inference.targets import Targets


@dataclass(frozen=True, eq=False)
class Variance:
    """An answer's variance, summed over the target's states."""

    between: float
    # By family, with an axis for each unseen parent: what each row adds, and its pseudo-count.
    within: dict[int, Floats]
    totals: dict[int, Floats]


def split(
    ensemble: Ensemble, target: int, evidence: Evidence, most: int, rng: np.random.Generator
) -> Variance:
    """Split the variance of P(target | evidence), from `most` members if there are more."""
    members, versions, weights = _leading(ensemble, target, evidence, most, rng)
    card = ensemble.cards[target]
    states = indicator(np.arange(card), card) + evidence.soft.get(target, 0.0)
    by_state = replace(evidence, soft={**evidence.soft, target: states}, rows=card)
    cells = factor_batch.table_cells(ensemble, members, evidence)
    factor_batch.refuse_past(MAX_TOTAL_CELLS, int(cells.sum()))
    tables = factor_batch.means(ensemble, members, versions, by_state)

    answers = np.empty((len(weights), card))
    within: dict[int, Floats] = {}
    totals: dict[int, Floats] = {}
    used: dict[int, float] = {}
    with progress.task("Tracing the uncertainty", len(weights)) as advance:
        for k, weight in enumerate(weights):
            answers[k], gradients = _gradients(tables, k)
            for child, spread in gradients:
                family = int(members[k, child])
                alphas = factor_batch.reduced(ensemble, family, evidence)[1]
                total = alphas[..., versions[k, child], 0].sum(-1)
                within[family] = within.get(family, 0.0) + weight * spread / (total + 1)
                totals[family] = totals.get(family, 0.0) + weight * total
                used[family] = used.get(family, 0.0) + weight
            advance(1)
    between = float(weights @ ((answers - weights @ answers) ** 2).sum(1))
    return Variance(between, within, {family: totals[family] / used[family] for family in used})


def _leading(
    ensemble: Ensemble, target: int, evidence: Evidence, most: int, rng: np.random.Generator
) -> tuple[Ints, Ints, Floats]:
    """Return the members that differ in a relevant table, or a sample of them, with weights."""
    mixture = ensemble.mixture
    everyone = mixture.weights.nonzero()[0]
    members = averaging.relevant(ensemble, everyone, Targets((target,)), evidence)
    versions = np.where(members < 0, 0, mixture.versions[everyone])
    first, kinds = classes(np.hstack([members, versions]))
    weights = np.bincount(kinds, mixture.weights[everyone]).astype(float)
    if len(first) > most:
        weights = rng.multinomial(most, weights / weights.sum()) / most
    kept = first[weights > 0]
    return members[kept], versions[kept], weights[weights > 0] / weights.sum()


def _gradients(tables: FactorBatch, member: int) -> tuple[Floats, Iterator[tuple[int, Floats]]]:
    """Return one member's answer, and for each needed variable Σ θ g² − (Σ θ g)² by row."""
    group = alike(tables, np.array([member]), ())
    factors = group.factors(tables, slice(None))
    wanted = [(i, factor.scope) for i, factor in enumerate(factors)]
    *cells, by_state = contraction.margins(factors, group.plan, wanted)
    total = log_sum(by_state[0], 0)
    answer = np.exp(by_state[0] - total)

    def spread(child: int, table: Factor, logs: Floats) -> Floats:
        theta, joint = np.exp(table.values), np.exp(logs - total)
        if child in table.scope:  # it is the last variable; otherwise only its seen cell matters
            theta, joint = theta[..., 0, :], joint[..., 0, :]
        moved = joint - answer * joint.sum(-1, keepdims=True)
        squares = np.divide(moved**2, theta, out=np.zeros_like(moved), where=theta > 0)
        variance: Floats = np.maximum(squares.sum(-2) - moved.sum(-2) ** 2, 0).sum(-1)
        return variance

    each = zip(group.scopes, factors, cells, strict=False)
    return answer, ((child, spread(child, table, logs)) for child, table, logs in each)
