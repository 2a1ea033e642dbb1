"""What a learner of structures is asked for and returns, and how it ranks the leading ones."""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bnpost.core import budgets
from bnpost.core.arrays import Floats
from bnpost.core.graph import Dag, Family, padded, paths
from bnpost.core.knowledge import DagPrior
from bnpost.core.mixture import Mixture
from bnpost.core.notes import Notes
from bnpost.structure.score import LocalScore, Score

Method = Literal["given", "selective", "exact", "mcmc"]

DRAWS = 1000  # of each chain, unless the user says otherwise


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings:
    """How structures are to be weighed."""

    method: str  # as asked, so it may be "auto"
    seed: int
    draws: int | None = None  # per chain; None leaves it to the sampler
    chains: int = 4
    # The structures that `fit` was given or `select` kept; None if any allowed DAG may be learned.
    candidates: tuple[Dag, ...] | None = None


@dataclass(frozen=True, eq=False)
class Ranking:
    """The leading structures, best first. Ties go by sorted edges."""

    dags: tuple[Dag, ...]
    log_evidence: Floats
    probability: Floats


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """How well a sampler's chains agree."""

    # Each watched quantity's name, and its values with the axes (quantity, chain, draw).
    names: tuple[str, ...]
    traces: Floats
    r_hat: Floats  # by quantity
    ess: Floats  # by quantity
    # The largest gap between two chains on one edge's probability; None for a given structure.
    edge_disagreement: float | None
    converged: bool


@dataclass(frozen=True, eq=False)
class Learned:
    """What a learner found."""

    method: Method
    mixture: Mixture  # the whole posterior; answers average over it
    best: Mixture  # the posterior given the best structure: every member has ranking.dags[0]
    ranking: Ranking
    edges: Floats  # P(parent → child | D), indexed [parent, child]
    # log P(D) over all allowed structures under their normalised prior, where it is known.
    log_total: float | None = None
    diagnostics: Diagnostics | None = None
    notes: Notes = ()
    # For causal questions, if the shape of a curve had a say in the directions of `mixture`.
    causal: Mixture | None = None
    # The values of the missing cells, indexed [completion, cell], under a prior with no counts.
    completions: Floats | None = None


def rank(
    dags: Sequence[Dag], log_evidence: Floats, log_posterior: Floats, most: int | None = None
) -> Ranking:
    """Sort structures by posterior probability, and ties by their sorted edges."""
    order = np.argsort(-log_posterior, kind="stable")
    finite = np.abs(log_evidence[np.isfinite(log_evidence)])
    with np.errstate(invalid="ignore"):
        gaps = -np.diff(log_posterior[order]) > tolerance(finite.min() if len(finite) else 0)
    chosen: list[int] = []
    for tie in np.split(order, np.flatnonzero(gaps) + 1):
        chosen += sorted(tie.tolist(), key=lambda i: dags[i].edges) if len(tie) > 1 else [*tie]
        if most is not None and len(chosen) >= most:
            break
    chosen = chosen[:most]
    return Ranking(
        tuple(dags[i] for i in chosen), log_evidence[chosen], np.exp(log_posterior[chosen])
    )


def neighbourhood(scorer: Score, space: DagPrior, starts: Sequence[Dag], most: int) -> list[Dag]:
    """Walk from the best graph met so far to its neighbours, and return the `most` best met.

    A neighbour has one edge added, removed or reversed.
    """
    local = LocalScore(scorer, space)
    arrival = itertools.count()
    # A neighbour waits as its origin and the families that change: most are never built.
    waiting: list[tuple[float, int, Dag, tuple[Family, ...]]] = [
        (-local.dag(dag), next(arrival), dag, ()) for dag in dict.fromkeys(starts)
    ]
    heapq.heapify(waiting)
    met: dict[Dag, float] = {}
    leaders: list[float] = []
    spent = 0.0
    while waiting:
        loss, _, origin, changes = heapq.heappop(waiting)
        floor = leaders[0] if len(leaders) == most else -np.inf
        if -loss <= floor + tolerance(loss):
            break
        changed = dict(changes)
        dag = Dag(tuple(changed.get(v, each) for v, each in enumerate(origin.parents)))
        if dag in met:
            continue
        met[dag] = -loss
        (heapq.heappushpop if len(leaders) == most else heapq.heappush)(leaders, -loss)
        spent += scorer.surcharge(*padded(changes)) if changes else 0.0
        if spent > budgets.NEIGHBOURS:  # Far from a top, the walk would climb for minutes.
            continue
        for gain, move in _moves(local, dag, floor + loss, min(most, 64)):
            heapq.heappush(waiting, (loss - gain, next(arrival), dag, move))
    return sorted(met, key=lambda dag: -met[dag])[:most]


def tolerance(score: float) -> float:
    """Return the gap below which two log scores differ by rounding alone."""
    return 1e-9 + 1e-13 * abs(score)


def _moves(
    local: LocalScore, dag: Dag, least: float, most: int
) -> Iterator[tuple[float, tuple[Family, ...]]]:
    """Yield the best single changes that keep the graph acyclic, with their gains."""
    size = len(dag)
    gains = local.gains(dag)
    reach = paths(dag.matrix())
    reversals = np.full((size, size), -np.inf)
    for parent, child in dag.edges:
        if not any(reach[parent, other] for other in dag.parents[child]):
            reversals[parent, child] = gains[parent, child] + gains[child, parent]
    options = np.stack([np.where(reach.T, -np.inf, gains), reversals]).ravel()
    good = np.flatnonzero(options > least)
    if len(good) > most:
        good = good[np.argpartition(-options[good], most)[:most]]

    def toggled(parent: int, child: int) -> Family:
        return child, tuple(sorted({parent}.symmetric_difference(dag.parents[child])))

    for option in good.tolist():
        reverse, (parent, child) = option >= size * size, divmod(option % (size * size), size)
        move = (toggled(parent, child), *([toggled(child, parent)] if reverse else []))
        yield float(options[option]), move
