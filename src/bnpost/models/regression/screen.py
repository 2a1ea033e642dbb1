"""Guess cheaply which variables bear on which.

The guess is a score test on partial correlations between basis functions, all from one Gram
matrix, so its cost does not grow with the cases. Labels with many states are tested by analysis of
variance, and so are whole numbers, which may be codes whose order means nothing.
"""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.mixture import Mixture
from bnpost.models.local import Observations
from bnpost.models.regression.basis import FEW_LABELS, Basis, Labels, level_of
from bnpost.models.strength import most_probable_families

_FUNCTIONS = 5  # of a number
_SCALE = 0.3
_LABELS, _CODES = 1.35, 3.6  # standard deviations of the test for a lack of fit
# Of many codes, the usual gap between neighbours has so many times the variance that chance gives.
_MANY_VALUES, _ROUGH = 100, 1.5
_MEDIAN_SQUARE = 0.455  # of a standard normal
_MOST_ROWS = 30_000


class Screen:
    """The covariances of each variable's first few functions."""

    def __init__(self, bases: Sequence[Basis], observed: Observations) -> None:
        rows = np.arange(0, len(observed.weights), -(-len(observed.weights) // _MOST_ROWS) or 1)
        values, weights = observed.values[: len(bases), rows], observed.weights[rows]
        self._n, total = max(float(observed.weights.sum()), 1e-9), max(weights.sum(), 1e-9)
        sizes = [
            each.sizes[1] if isinstance(each, Labels) else min(each.sizes[1], _FUNCTIONS)
            for each in bases
        ]
        self._owners = np.arange(len(bases)).repeat(sizes)
        self._scales = np.array(
            [
                scale
                for each, size in zip(bases, sizes, strict=True)
                for _, scale in each.terms[:size]
            ]
        )
        flat = np.zeros((len(self._owners), len(rows)))
        for v, (basis, size) in enumerate(zip(bases, sizes, strict=True)):
            seen = ~np.isnan(values[v])
            functions = basis.at(values[v, seen], size)
            centres = functions @ weights[seen] / max(weights[seen].sum(), 1e-9)
            flat[np.ix_(self._owners == v, seen)] = functions - centres[:, np.newaxis]
        rooted = flat * np.sqrt(weights / total)
        self._gram = rooted @ rooted.T + (1e-6 + 1 / self._n) * np.eye(len(flat))
        # Each function, and what the other variables' lines leave of it.
        firsts = np.flatnonzero(np.diff(self._owners, prepend=-1))
        left = np.linalg.solve(self._gram[np.ix_(firsts, firsts)], flat[firsts])
        # What an effect for each level gains, and whether the cases at least hint at such effects.
        self.by_level, self.hinted = (
            np.zeros((len(bases), len(bases))),
            np.zeros((len(bases), len(bases)), bool),
        )
        for v, basis in enumerate(bases):
            if len(basis.levels) > (FEW_LABELS if isinstance(basis, Labels) else _FUNCTIONS + 1):
                seen = ~np.isnan(values[v])
                tested = np.vstack([flat[firsts], left])[:, seen]
                gains, scores = _lack_of_fit(basis, values[v, seen], weights[seen], tested)
                gains *= scores > (_LABELS if isinstance(basis, Labels) else _CODES)
                self.hinted[v, self._owners[firsts]] = scores.reshape(2, -1).max(axis=0) > _LABELS
                self.by_level[v, self._owners[firsts]] = gains.reshape(2, -1).max(axis=0)
        np.fill_diagonal(self.by_level, 0.0)
        self.many = np.array(
            [isinstance(each, Labels) and len(each.levels) > FEW_LABELS for each in bases]
        )
        self.by_level[np.ix_(self.many, self.many)] = 1.0
        self._rankings: dict[int, Ints] = {}

    def gains(self, child: int, parents: Sequence[int]) -> Floats:
        """Return a rough change in log evidence for each variable; −∞ for those of the family."""
        gram, known, own = (
            self._gram,
            np.isin(self._owners, parents),
            np.flatnonzero(self._owners == child),
        )
        slopes = np.linalg.solve(gram[np.ix_(known, known)], gram[known])
        variances = np.maximum(gram.diagonal() - (slopes * gram[known]).sum(axis=0), 1e-9)
        squares = (gram[own] - slopes[:, own].T @ gram[known]) ** 2 / np.outer(
            variances[own], variances
        )
        signal = self._n * np.outer(_SCALE * self._scales[own], self._scales) ** 2
        gains = (self._n * squares * signal / (1 + signal) - np.log1p(signal)).sum(axis=0) / 2
        by_variable = np.bincount(self._owners, gains, len(self.many)) + self.by_level[:, child]
        if self.many[child]:
            by_variable += self.by_level[child]
        by_variable[[child, *parents]] = -np.inf
        return np.asarray(by_variable.round(6))

    def strengths(self, mixture: Mixture) -> Floats:
        """Guess each link's partial correlation, in the most probable family that has it."""
        found = np.zeros((len(self.many),) * 2)
        for (parent, child), place in most_probable_families(mixture).items():
            others = [v for v in mixture.families[place][1] if v != parent]
            found[parent, child] = 2 * self.gains(child, others)[parent] / self._n
        return np.asarray(np.sqrt(np.maximum(found, found.T).clip(0, 1)))

    def selected(self, child: int, candidates: Collection[int], most: int) -> list[int]:
        """Add the candidate that gains most, while one gains."""
        chosen: list[int] = []
        barred = np.where(np.isin(np.arange(len(self.many)), [*candidates]), 0.0, -np.inf)
        while len(chosen) < most and (gains := self.gains(child, chosen) + barred).max() > 0.5:
            chosen.append(int(gains.argmax()))
        return chosen

    def ranked(self, child: int, variables: Iterable[int]) -> tuple[int, ...]:
        """Sort variables by their bearing on a child: the few that are selected, then the rest."""
        if child not in self._rankings:
            first = self.selected(child, range(len(self.many)), 4)
            merits = np.maximum(self.gains(child, ()) / 4, self.gains(child, first))
            merits[first] = 1e18 / np.arange(1, len(first) + 1)
            self._rankings[child] = np.argsort(np.argsort(-merits, kind="stable"))
        return tuple(sorted(variables, key=self._rankings[child].__getitem__))


def _lack_of_fit(
    basis: Basis, values: Floats, weights: Floats, columns: Floats
) -> tuple[Floats, Floats]:
    """Return what an effect for each level gains over the basis, and the test's standard score."""
    from scipy.sparse import csr_array

    levels, size = level_of(basis.levels, values), len(basis.levels)
    members = csr_array((weights, (levels, np.arange(len(levels)))), shape=(size + 1, len(levels)))[
        :size
    ]
    counts: Floats = np.asarray(members.sum(axis=1))
    sums = np.asarray(members @ columns.T)
    filled = counts > 0
    scaled = sums[filled] / np.sqrt(counts[filled, np.newaxis])
    curves = np.vstack([np.ones(size), basis.at(basis.levels, basis.sizes[1])])[
        :, filled
    ] * np.sqrt(counts[filled])
    freedom, spare = filled.sum() - len(curves), counts.sum() - filled.sum()
    if freedom < 1 or spare < 3:
        return np.zeros(len(columns)), np.zeros(len(columns))
    left = scaled - curves.T @ np.linalg.lstsq(curves.T, scaled, rcond=None)[0]
    total = columns**2 @ weights
    within = np.maximum(total - (scaled**2).sum(axis=0), 1e-9 * total + 1e-300) / spare
    ratio = np.maximum((left**2).sum(axis=0) / freedom / within, 1.0)
    if freedom > _MANY_VALUES and not isinstance(basis, Labels):
        # A count has so many values too. There a step, or uneven noise, would pass for codes.
        steps = np.diff([left, scaled] / np.sqrt(counts[filled, np.newaxis]), axis=1) ** 2
        noise = np.convolve(1 / counts[filled], [1, 1], "valid")[:, np.newaxis] * within
        ratio[np.median(steps / noise, axis=1).min(axis=0) < _ROUGH * _MEDIAN_SQUARE] = 1.0
    gains = counts.sum() * np.log1p((ratio - 1) * freedom / counts.sum()) - freedom * np.log(ratio)
    return gains.clip(0.2) / 2, np.log(ratio) / np.sqrt(2 / freedom + 2 / spare)
