"""Draw a DAG given one completion of the cases."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnpost.core import progress
from bnpost.core.arrays import Codes, Floats, Ints
from bnpost.core.cases import Cases, distinct
from bnpost.core.dag_prior import DagPrior
from bnpost.core.graph import Dag, Family
from bnpost.dags import exact
from bnpost.dags.candidates import CandidateParentSets, Sets
from bnpost.dags.exact.table import masks_of, weigh
from bnpost.dags.local_score import LocalScore
from bnpost.dags.mcmc import blocks
from bnpost.dags.mcmc.chains import Chains
from bnpost.families.protocol import Prior

# Seconds for one draw, by formula: the most for an exact one, and the aim for scoring a pool.
_EXACT, _RESCORING = 0.02, 0.06
_EXACT_SIZES = range(8, 15)  # always exact below these, never above
_SETS_PER_VARIABLE = 30  # at least, if the chains reach so many
_HEATS = (1.0, 1.3, 1.7, 2.2)
_MOVES_PER_VARIABLE = 4


class Odds(NamedTuple):
    """The exact posterior over DAGs given one completion."""

    table: Floats  # as from `exact.family_table`
    log_total: float
    edges: Floats


def mean_probabilities(odds: Sequence[Odds], dags: Sequence[Dag]) -> Floats:
    """Return each DAG's probability given a completion, averaged over the completions."""
    masks = masks_of(dags)
    each = (np.exp(weigh(table, masks) - total) for table, total, _ in odds)
    return sum(each, np.zeros(len(dags))) / len(odds)


@dataclass(frozen=True, eq=False)
class Exactly:
    """Draws from all allowed DAGs, whatever the last one was."""

    prior: Prior
    space: DagPrior
    seconds: float
    notes: tuple[str, ...] = ()

    def admits(self, dag: Dag) -> bool:
        """Whether an allowed DAG could be drawn."""
        return True

    def draw(self, filled: Cases, dag: Dag, rng: np.random.Generator) -> tuple[Dag, Odds | None]:
        """Return the next DAG, and the distribution that it came from."""
        # `family_table` relies on the rows being distinct.
        filled = distinct(filled.domain, filled.codes, filled.weights, filled.intervened)
        # These steps are too brief, and too many, to show their progress.
        with progress.listening(lambda label, total: nullcontext(lambda steps: None)):
            table = exact.family_table(self.prior.score(filled), self.space)
            sums = exact.Sums(table)
            return sums.draw(1, rng)[0], Odds(table, sums.log_total, sums.edges())


@dataclass(frozen=True, eq=False)
class FromPool:
    """Scores a fixed pool of parent sets on the completion, and moves the DAG among them."""

    prior: Prior
    space: DagPrior
    seconds: float
    notes: tuple[str, ...]
    families: dict[Family, int]
    children: Ints
    parents: Codes
    ties: Floats

    def admits(self, dag: Dag) -> bool:
        """Whether an allowed DAG could be drawn."""
        return all(family in self.families for family in enumerate(dag.parents))

    def draw(self, filled: Cases, dag: Dag, rng: np.random.Generator) -> tuple[Dag, Odds | None]:
        """Return the next DAG."""
        local, size = LocalScore(self.prior.score(filled), self.space), len(dag)
        scores = local.batch(self.children, self.parents.astype(np.int64))
        order = np.lexsort((-scores, self.children))
        start = np.searchsorted(self.children, np.arange(size + 1))
        present = np.argsort(order)[[self.families[each] for each in enumerate(dag.parents)]]
        sets = Sets(start, scores[order], self.parents[order])
        kept = blocks.run(sets, present, self.ties, 1.0, 1, _MOVES_PER_VARIABLE * size, rng)[0]
        rows = sets.parents[kept[0]].tolist()
        return Dag(tuple(tuple(sorted(v for v in row if v >= 0)) for row in rows)), None


Redraw = Exactly | FromPool


def redraw_for(
    filled: Sequence[Cases], prior: Prior, space: DagPrior, start: Dag, rng: np.random.Generator
) -> Redraw:
    """Choose how to draw DAGs, by the size of the problem. `filled` are some completions."""
    if (size := len(space)) < _EXACT_SIZES.stop:
        seconds = 1e-3 + 3e-8 * 3.0**size
        seconds += prior.score(filled[0]).seconds_for_all(space)
        if seconds <= _EXACT or size < _EXACT_SIZES.start:
            return Exactly(prior, space, seconds)
    return _from_pool(filled, prior, space, start, rng)


def _from_pool(
    filled: Sequence[Cases], prior: Prior, space: DagPrior, start: Dag, rng: np.random.Generator
) -> FromPool:
    """Pool the parent sets that heated chains use most on each completion."""
    size, shares = len(space), dict.fromkeys(enumerate(start.parents), np.inf)
    for cases in filled:
        pool = CandidateParentSets(LocalScore(prior.score(cases), space))
        chains = Chains(pool, [start] * len(_HEATS), rng)
        chains.warm_up()
        used = chains.advance(20, 10 * size, _HEATS).shares.sum(axis=0)
        for index in np.flatnonzero(used).tolist():
            family = pool.family(index)
            shares[family] = shares.get(family, 0.0) + used[index]
    per_set = 1e-6 + 2e-9 * len(filled[0].weights)
    most = max(_SETS_PER_VARIABLE * size, int(_RESCORING / per_set))
    families = sorted(sorted(shares, key=lambda family: -shares[family])[:most])
    parents = np.full((len(families), 1 + max(len(each) for _, each in families)), -1, np.int16)
    for row, (_, each) in zip(parents, families, strict=True):
        row[: len(each)] = each[::-1]
    note = (
        f"The chains chose among {len(families):,} candidate parent sets, picked from "
        f"{len(filled)} ways of filling in the cases. Weak edges may be understated."
    )
    return FromPool(
        prior,
        space,
        per_set * len(families) + 5e-5 * _MOVES_PER_VARIABLE * size,
        (note,),
        {family: index for index, family in enumerate(families)},
        np.array([child for child, _ in families]),
        parents,
        chains.ties,
    )
