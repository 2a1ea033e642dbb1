"""Multiple imputation by chained equations (Rubin, 1987; van Buuren, 2007), for any family.

Each variable with missing cells is fitted to its predictors on the rows that show it, parameters
are drawn, and its cells are drawn from those. Two chains with the same random numbers, one a sweep
ahead, run until their cells agree (Biswas, Jacob and Vanetti, 2019).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnpost.core import budgets, parallel, progress
from bnpost.core.arrays import Floats
from bnpost.core.cases import Cases
from bnpost.core.errors import warn
from bnpost.core.graph import Dag
from bnpost.core.notes import Note, Notes
from bnpost.models.ancestral import Placed, even_scores, needed, weighted
from bnpost.models.draws import DrawnNetwork
from bnpost.models.local import Inputs, LocalPosterior
from bnpost.models.sampled.local import SampledModels

_COMPLETIONS, _FEWEST_COMPLETIONS = 16, 8
_FEW_ROWS = 20_000  # in all the completions together
_AGREED, _NEAR = 0.05, 0.25  # the chains' distance, as a share of a sweep's own move
_MOST_ROUNDS, _FEWEST_ROUNDS = 25, 3
_SELDOM = 0.1  # With fewer of the rows incomplete, the fits hardly depend on what fills them.
_PASSES, _MOST_PASSES = 2, 64  # over the missing cells, for each draw of the parameters
_SAMPLES, _ROWS = 256, 64

_DISAGREE = Note(
    "The chains that fill in the missing cells did not come to agree, so answers about variables "
    "with many missing cells may be off.",
)


def completions(models: SampledModels, seed: int) -> tuple[Floats, Notes]:
    """Return the values of the missing cells, indexed [completion, cell], and notes."""
    observed = models.observed
    gaps, rng = observed.gaps, np.random.default_rng([seed, 2])
    chain = _Chain(
        models, {v: models.predictors(v) for v in np.flatnonzero(gaps.any(axis=1)).tolist()}
    )
    count = (
        _COMPLETIONS if gaps.any(axis=0).sum() * _COMPLETIONS <= _FEW_ROWS else _FEWEST_COMPLETIONS
    )
    affordable = budgets.IMPUTATION / sum(
        1e-3 + models.seconds(*each) for each in chain.predictors.items()
    )
    most = int(np.clip(affordable / 4, _FEWEST_ROUNDS, _MOST_ROUNDS))
    seldom = np.average(gaps.any(axis=0), weights=observed.weights) < _SELDOM
    with progress.task("Filling in the missing cells"), parallel.single_threaded_blas():
        ahead, behind = chain.start(rng), chain.start(rng)
        fits, passes, distances = (
            chain.fitted(ahead),
            _PASSES,
            [0.0] if len(chain.predictors) == 1 else [],
        )
        ahead = chain.swept(ahead, fits, passes, [seed, 3, 0])
        while not _settled(distances) and len(distances) < most:
            before, fits, key = ahead, chain.fitted(ahead), [seed, 3, 1 + len(distances)]
            ahead, behind = (
                chain.swept(ahead, fits, passes, key),
                chain.swept(behind, fits if seldom else chain.fitted(behind), passes, key),
            )
            distances.append(chain.distance(ahead, behind, before))
            passes = min(2 * passes, _MOST_PASSES) if (gaps.sum(axis=0) > 1).any() else passes
        # Chains that were slow to agree are slow to forget, too.
        refits = 0 if seldom else min(len(distances) // 3, math.ceil(affordable / 2 / count))
        found = []
        for k in range(count):
            for turn in range(max(refits, 1)):
                fits = chain.fitted(ahead) if refits else fits
                ahead = chain.swept(ahead, fits, max(passes // 4, _PASSES), [seed, 4, k, turn])
            found.append(ahead[gaps])
    note = Note(
        f"Missing cells were filled in {count} ways by chained equations, and answers average over "
        "all of them. This assumes that the cells are missing at random."
    )
    if distances[-1] > _NEAR:
        warn(_DISAGREE)
        return np.array(found), (note, _DISAGREE)
    return np.array(found), (note,)


def _settled(distances: list[float]) -> bool:
    """Whether the chains agree, or are as near as the choices inside the fits let them come."""
    stalled = len(distances) > 5 and min(distances[:-3]) < distances[-1] < _NEAR
    return stalled or bool(distances and distances[-1] <= _AGREED)


@dataclass(frozen=True, eq=False)
class _Chain:
    """Its state is the table, indexed [variable, row]."""

    models: SampledModels
    predictors: dict[int, tuple[int, ...]]

    def start(self, rng: np.random.Generator) -> Floats:
        observed = self.models.observed
        values = observed.values.copy()
        for column, gaps, support in zip(values, observed.gaps, observed.supports, strict=True):
            column[gaps] = support.quantile(rng.random(gaps.sum()))
        return values

    def fitted(self, values: Floats) -> list[LocalPosterior]:
        observed = self.models.observed
        filled = self.models.using(observed.completed(values[observed.gaps][np.newaxis]))
        return parallel.run_here(filled.filler, self.predictors.items())

    def swept(
        self, values: Floats, fits: list[LocalPosterior], passes: int, seed: list[int]
    ) -> Floats:
        gaps, values = self.models.observed.gaps, values.copy()
        rng, *streams = np.random.default_rng(seed).spawn(1 + len(fits))
        drawn = [
            fit.draws(np.zeros(1, np.int64), each) for fit, each in zip(fits, streams, strict=True)
        ]
        several = gaps.sum(axis=0) > 1  # A row with one gap needs one pass.
        for turn in range(passes):
            for v, conditional in zip(self.predictors, drawn, strict=True):
                if len(rows := np.flatnonzero(gaps[v] & (several | (turn == 0)))):
                    at = Inputs({p: values[p, rows].reshape(1, -1, 1) for p in conditional.needs})
                    scores = rng.standard_normal(len(rows))
                    if (groups := self.models.observed.groups) and v in groups.shared:
                        scores = rng.standard_normal(len(groups.levels))[
                            groups.places(values)[rows]
                        ]
                    values[v, rows] = (
                        conditional.given(at).sample(scores.reshape(1, -1, 1))[0].ravel()
                    )
        return values

    def distance(self, first: Floats, second: Floats, before: Floats) -> float:
        observed, total = self.models.observed, 0.0
        for v in self.predictors:
            moves = np.abs(np.array([second[v], before[v]]) - first[v])[:, observed.gaps[v]]
            apart, moved = (moves if observed.supports[v].continuous else moves > 0).sum(axis=1)
            total += moves.shape[1] * apart / max(moved, apart, 1e-300)
        return float(total / observed.gaps.sum())


def log_evidences(
    cases: Cases, models: SampledModels, completion: Floats, dags: Sequence[Dag], seed: int
) -> list[float]:
    """Approximate log P(D | S) as Cheeseman and Stutz (1996) do, from one completion D′.

    log P(D | S) ≈ log P(D′ | S) + log P(D | θ) − log P(D′ | θ), with θ fitted to D′.
    """
    observed = models.observed
    filled = models.using(observed.completed(completion[np.newaxis]))
    scorer, rows = filled.score(cases), np.flatnonzero(observed.gaps.any(axis=0))
    scores = even_scores(len(observed.values), _SAMPLES, np.random.default_rng([seed, 7]))
    marks = (
        np.zeros((len(rows), 1), bool) if observed.intervened is None else observed.intervened[rows]
    )
    patterns, kinds = np.unique(marks, axis=0, return_inverse=True)

    clock = range(len(cases.domain), len(observed.values))  # A series' time is taken as given.

    def log_likelihood(network: DrawnNetwork, values: Floats) -> float:
        total = 0.0
        for kind, pattern in enumerate(patterns):
            alike, cut = rows[kinds.ravel() == kind], frozenset(np.flatnonzero(pattern).tolist())
            for part in np.array_split(alike, -(-len(alike) // _ROWS)):
                given = Placed.of_rows(values[:, part], cut.union(clock))
                found = weighted(network, given, needed(network.dag, given, [], whole=True), scores)
                total += float((observed.weights[part] * found.log_evidence()[0]).sum())
        return total

    found = []
    for dag in dags:
        fitted = {
            v: filled.posterior(v, parents).predictive() for v, parents in enumerate(dag.parents)
        }
        needs = (tuple(sorted(each.needs)) for each in fitted.values())
        network = DrawnNetwork(Dag((*needs, *[()] * len(clock))), fitted, 1)
        seen, whole = (log_likelihood(network, m.observed.values) for m in (models, filled))
        found.append(scorer.dag(dag) + seen - whole)
    return found
