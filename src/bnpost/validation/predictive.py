"""The posterior predictive check: real one- and two-way tables against replicated ones.

The method is that of Gelman, Meng and Stern (1996). The p-values are adjusted by the largest
statistic in each replicate (Westfall and Young, 1993).
"""

import math
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bnpost.core import budgets, parallel, progress
from bnpost.core.arrays import Codes, Floats, Ints
from bnpost.core.cases import Cases
from bnpost.core.domain import MISSING, Domain
from bnpost.core.errors import BnpostError
from bnpost.core.notes import equals, joined
from bnpost.core.numbers import as_codes
from bnpost.models.protocol import FittedModel

Counts = NDArray[np.int32]

ALARM_RATE = 0.05
MAX_REPLICATED_CELLS = 2**27
MAX_CASE_CELLS = 2**28

_TOGETHER, _BATCH = 8, 4  # replicates in a job, and jobs between two reports of progress
_SWEEPS = 5


@dataclass(frozen=True, eq=False)
class Design:
    """The cases to imitate, one by one."""

    codes: Codes  # [variable, case]
    watched: tuple[int, ...]  # the variables whose tables are counted
    cards: tuple[int, ...]  # of the watched variables

    def tables(self, codes: Codes) -> Counts:
        """Count every pair of watched states, leaving out the cells that the real cases lack.

        The block of two variables is their two-way table; the diagonal holds the one-way tables.
        All pairs are counted at once on bitsets: one call of `count` for each is far slower.
        """
        size = codes.shape[1]
        packed = np.zeros((sum(self.cards), -(-size // 64) * 8), np.uint8)
        start = 0
        for v, card in zip(self.watched, self.cards, strict=True):
            holds = codes[v] == np.arange(card, dtype=np.int16)[:, None]
            holds &= self.codes[v] != MISSING
            packed[start : start + card, : -(-size // 8)] = np.packbits(holds, axis=1)
            start += card
        words = packed.view(np.uint64)
        counts = np.empty((len(words), len(words)), np.int32)
        for k, mask in enumerate(words):
            counts[k, k:] = counts[k:, k] = np.bitwise_count(words[k:] & mask).sum(1, np.int32)
        return counts


def compare_tables(
    model: FittedModel, cases: Cases, watched: tuple[int, ...], size: int, draws: int, seed: int
) -> pd.DataFrame:
    """Return a row for each one- and two-way table of `size` of the cases, the worst first."""
    domain = cases.domain
    _refuse_large(domain, watched, size, draws)
    first, *seeds = np.random.SeedSequence(seed).spawn(draws + 1)
    real, forced = _imitated(model, cases, size, np.random.default_rng(first))
    design = Design(real, watched, tuple(domain.cards[v] for v in watched))
    replicates: list[Counts] = []
    jobs = [
        (model, design, forced, min(_TOGETHER, draws - start), seeds[start])
        for start in range(0, draws, _TOGETHER)
    ]
    with progress.task("Replicating the cases", len(jobs)) as advance:
        for start in range(0, len(jobs), _BATCH):
            done = parallel.run(_replicates, jobs[start : start + _BATCH])
            replicates += chain(*done)
            advance(len(done))
    observed = design.tables(design.codes)
    total = np.zeros(observed.shape)
    for counts in replicates:
        total += counts
    # With the real table among them, no cell that occurs has an expected count of zero.
    expected = (total + observed) / (draws + 1)
    blocks = _Blocks(np.array(design.cards))
    found = np.array([blocks.deviances(counts, expected) for counts in (observed, *replicates)])

    verdicts, score = _judged(found[0], found[1:], blocks.freedom())
    described = _described(domain, watched, blocks, observed, total / draws)
    table = pd.concat([described.iloc[:, :3], verdicts, described.iloc[:, 3:]], axis=1)
    return table.iloc[np.argsort(-score, kind="stable")].reset_index(drop=True)


def default_max_cases(model: FittedModel, watched: tuple[int, ...]) -> int:
    """Return how many cases can be replicated a few hundred times in seconds."""
    states = sum(model.domain.cards[v] for v in watched)
    return budgets.replicated_cases(len(model.domain), states, model.measured)


def subsample_variables(
    domain: Domain, watched: tuple[int, ...], draws: int, seed: int
) -> tuple[int, ...]:
    """Return as many of the variables, taken at random, as the limit on replicates allows."""
    room, kept = math.isqrt(MAX_REPLICATED_CELLS // draws), []
    for v in np.random.default_rng(seed).permutation(watched).tolist():
        if domain.cards[v] <= room:
            room -= domain.cards[v]
            kept.append(v)
    return tuple(sorted(kept)) or watched


def chosen_rows(weights: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Take `size` of the cases without replacement. Fractional counts are rounded."""
    ends = weights.cumsum()
    picks = np.sort(rng.choice(round(ends[-1]), size, replace=False))
    return np.asarray(np.minimum(ends.searchsorted(picks + 0.5), len(ends) - 1))


def _imitated(
    model: FittedModel, cases: Cases, size: int, rng: np.random.Generator
) -> tuple[Codes, Floats | None]:
    """Choose real cases. Return their states, and what experiments set in them."""
    if model.measured:
        numbers = cases.numbers()
        rows = chosen_rows(numbers.weights, size, rng)
        values, marks = numbers.values[rows].T, numbers.intervened
        codes = np.array(list(map(as_codes, cases.domain.variables, values)))
    else:
        rows, marks = chosen_rows(cases.weights, size, rng), cases.intervened
        codes = cases.codes[rows].T.copy()
        values = np.where(codes == MISSING, np.nan, codes)
    return codes, None if marks is None else np.where(marks[rows].T, values, np.nan)


def _replicates(
    model: FittedModel,
    design: Design,
    forced: Floats | None,
    count: int,
    seed: np.random.SeedSequence,
) -> list[Counts]:
    size, rng = design.codes.shape[1], np.random.default_rng(seed)
    return list(map(design.tables, model.replicates(count, size, rng, forced)))


def _refuse_large(domain: Domain, watched: tuple[int, ...], size: int, draws: int) -> None:
    states = sum(domain.cards[v] for v in watched)
    if states**2 * draws > MAX_REPLICATED_CELLS:
        raise BnpostError(
            f"{draws:,} replicates of the two-way tables of {len(watched):,} variables have "
            f"{states**2 * draws:,} cells; the limit is {MAX_REPLICATED_CELLS:,}. Check some of "
            "them (variables=[...]), or ask for fewer draws."
        )
    if size * len(domain) > MAX_CASE_CELLS:
        raise BnpostError(
            f"A replicate of {size:,} cases has {size * len(domain):,} cells; the limit is "
            f"{MAX_CASE_CELLS:,}. Give a smaller max_cases."
        )


@dataclass(frozen=True, eq=False)
class _Blocks:
    """A matrix of states by states, seen as a table for each pair of variables."""

    cards: Ints

    @property
    def starts(self) -> Ints:
        return np.asarray(self.cards.cumsum() - self.cards)

    @property
    def pairs(self) -> tuple[Ints, ...]:
        return np.triu_indices(len(self.cards))

    def freedom(self) -> Ints:
        """Return each table's degrees of freedom."""
        first, second = self.pairs
        free = self.cards - 1
        return np.maximum(free[first] * np.where(first == second, 1, free[second]), 1)

    def deviances(self, counts: Counts, expected: Floats) -> Floats:
        """Return G² = 2 Σ [n log(n / m) − n + m] for each table.

        A two-way table's m is first scaled to its own margins, which leaves only the dependence.
        """
        margins = np.add.reduceat(counts, self.starts, axis=1)
        fitted = expected
        # The matrices are symmetric, so a transpose lets the same lines fit the columns.
        for _ in range(2 * _SWEEPS):
            sums = np.add.reduceat(fitted, self.starts, axis=1)
            factors = np.divide(margins, sums, out=np.zeros_like(sums), where=sums > 0)
            fitted = (fitted * np.repeat(factors, self.cards, axis=1)).T
        np.fill_diagonal(fitted, expected.diagonal())
        ratios = np.divide(counts, fitted, out=np.ones_like(fitted), where=counts > 0)
        terms = 2 * (counts * np.log(ratios) - counts + fitted)
        tables = np.add.reduceat(np.add.reduceat(terms, self.starts, axis=0), self.starts, axis=1)
        # Rounding lets equal tables tie.
        return np.asarray(np.maximum(tables[self.pairs], 0).round(9))


def _judged(observed: Floats, replicated: Floats, freedom: Ints) -> tuple[pd.DataFrame, Floats]:
    """Compare each real deviance with its replicates, and with the worst of each replicate.

    The cube root of Wilson and Hilferty puts tables of all sizes on one scale. The scale only
    shares the false alarms out among the tables: their rate comes from the replicates.
    """
    mean = np.maximum(replicated.mean(axis=0), 1)
    spread = np.sqrt(2 / (9 * np.minimum(mean, freedom)))
    centre = 1 - spread**2
    score = (np.cbrt(observed / mean) - centre) / spread
    worst = np.sort(((np.cbrt(replicated / mean) - centre) / spread).max(axis=1))
    draws = len(worst)
    adjusted = (1 + draws - worst.searchsorted(score)) / (1 + draws)
    critical = worst[-int(ALARM_RATE * (draws + 1))]
    columns = {
        "discrepancy": observed,
        "expected": replicated.mean(axis=0),
        "limit": mean * np.maximum(centre + critical * spread, 0) ** 3,
        "p_value": (1 + (replicated >= observed).sum(axis=0)) / (1 + draws),
        "adjusted": adjusted,
        "flagged": score > critical,
    }
    return pd.DataFrame(columns), score


def _described(
    domain: Domain, watched: tuple[int, ...], blocks: _Blocks, observed: Counts, predicted: Floats
) -> pd.DataFrame:
    """Name each table, and the cell in it that is furthest from its prediction."""
    variables = [domain.variables[v] for v in watched]
    starts = blocks.starts
    spans = [slice(start, start + card) for start, card in zip(starts, blocks.cards, strict=True)]
    # Square roots give counts of any size the same noise. Off the diagonal, a one-way table is 0.
    gaps = np.abs(np.sqrt(observed) - np.sqrt(predicted))
    rows = []
    for i, j in zip(*blocks.pairs, strict=True):
        block, one, other = (spans[i], spans[j]), variables[i], variables[j]
        a, b = divmod(int(gaps[block].argmax()), len(other.states))
        cell = joined(
            dict.fromkeys([equals(one.name, one.states[a]), equals(other.name, other.states[b])])
        )
        pair = one.name, other.name if i != j else ""
        counts = observed[block]
        rows.append((*pair, counts.sum(), cell, counts[a, b], predicted[block][a, b]))
    return pd.DataFrame(rows, columns=["first", "second", "cases", "cell", "observed", "predicted"])
