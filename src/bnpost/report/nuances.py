"""What a table of single variables hides: a number's extremes, an interaction, and a heap.

The counted cases choose what to say. The model gives the figures, and must be sure of them too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from bnpost.core import wording
from bnpost.core.arrays import Bools, Floats
from bnpost.core.domain import Variable
from bnpost.core.notes import word
from bnpost.core.numbers import as_codes
from bnpost.core.support import heaps_of
from bnpost.models.distribution import bounds
from bnpost.render.page import LEVEL
from bnpost.report import target
from bnpost.report.profiles import Drivers, Profile, figures_in
from bnpost.report.subject import Subject

_TAIL = 0.08  # of the cases
_FEWEST_CASES = 15
_CLEAR = 3.3  # standard errors
_PAIRED = 6  # variables


class _Part(NamedTuple):
    """Some of the cases, and the finding that picks them."""

    variable: Variable
    finding: object
    rows: Bools

    def __str__(self) -> str:
        ranged = isinstance(self.finding, pd.Interval)
        said = wording.finding(self.finding) if ranged else word(self.variable, self.finding)
        return f"{self.variable.title} is {said}"


@dataclass(frozen=True, eq=False)
class _Counted:
    """The cases that show the target, and the figure that the page speaks of in each."""

    post: Subject
    lead: Profile
    values: Floats  # [row, variable]
    weights: Floats
    figures: Floats

    def average(self, rows: Bools) -> float:
        """Return the mean in some rows."""
        return float(np.average(self.figures[rows], weights=self.weights[rows]))

    def mean(self, rows: Bools) -> tuple[float, float]:
        """Return that mean and its variance, which is infinite if the rows are too few."""
        if (count := float(self.weights[rows].sum())) < _FEWEST_CASES:
            return 0.0, np.inf
        return self.average(rows), self.lead.spread**2 / count

    def asked(self, *rows: Sequence[_Part]) -> Floats:
        """Return the model's figure in each row of findings, indexed [1 + draw, row]."""
        given = [{each.variable.name: each.finding for each in row} for row in rows]
        return figures_in(self.post, self.lead, given)

    def ends(self, profile: Profile) -> list[_Part]:
        """Return the states in which a profile is highest and lowest."""
        variable = profile.given
        codes = as_codes(variable, self.values[:, self.post._state.domain.id(variable.name)])
        picked = profile.states[list(profile.ends)].tolist()
        return [_Part(variable, variable.states[code], codes == code) for code in picked]

    def tails(self, profile: Profile) -> Iterator[tuple[_Part, _Part]]:
        """Yield the least values of a number and then the greatest, each beside all the rest."""
        variable, v = profile.given, self.post._state.domain.id(profile.given.name)
        if not (variable.bins and (support := self.post._model.support(v)).has_mean):
            return
        column = self.values[:, v]
        for side, end in zip((0, 1), support.quantile(np.array([_TAIL, 1 - _TAIL])), strict=True):
            end = float(f"{end:.3g}")
            below = _Part(variable, pd.Interval(-np.inf, end, "neither"), column < end)
            above = _Part(variable, pd.Interval(end, np.inf, "left"), column >= end)
            yield (above, below) if side else (below, above)


def nuances(post: Subject, drivers: Drivers) -> list[str]:
    """Return a sentence on each that the cases show clearly."""
    cases, model = post._state.cases, post._model
    if cases is None or not model.measured or drivers.overall is None or not drivers.every:
        return []
    lead, numbers = drivers.every[0], cases.numbers()
    column = numbers.values[:, cases.domain.id(lead.target.name)]
    values, weights, column = (
        each[~np.isnan(column)] for each in (numbers.values, numbers.weights, column)
    )
    figures = column if lead.focus is None else (as_codes(lead.target, column) == lead.focus) * 1.0
    counted = _Counted(post, lead, values, weights, figures)
    return [*_extreme(counted, drivers), *_interaction(counted, drivers), *_heap(counted, drivers)]


def _extreme(counted: _Counted, drivers: Drivers) -> Iterator[str]:
    """Find the end of a number at which the target lies furthest beyond all of its bands."""
    best, chosen = 0.0, None
    for profile in drivers.every:
        bands = profile.figures[0]
        for tail, rest in counted.tails(profile):
            (own, doubt), (other, more) = counted.mean(tail.rows), counted.mean(rest.rows)
            beyond = max(own - bands.max(), bands.min() - own)
            clear = abs(own - other) > _CLEAR * (doubt + more) ** 0.5
            if clear and beyond > max(best, np.ptp(bands) / 2, 0.15 * counted.lead.spread):
                best, chosen = beyond, (tail, rest)
    if chosen is not None:
        figures = counted.asked(*([each] for each in chosen))
        if _differ(figures):
            here, there = (target.figure(counted.lead, each) for each in figures[0])
            subject = target.subject(counted.lead)
            yield f"Where {chosen[0]}, the {subject} is {here}, against {there} in the rest."


def _interaction(counted: _Counted, drivers: Drivers) -> Iterator[str]:
    """Find the two variables of which one's gap depends most on the other."""
    splits = [counted.ends(each) for each in drivers.found[:_PAIRED]]
    splits += [list(pair) for each in drivers.every for pair in counted.tails(each)]
    best, chosen = _CLEAR, None
    for first, second in combinations(splits, 2):
        cells = np.array([counted.mean(a.rows & b.rows) for a in first for b in second])
        score = abs(cells[:, 0] @ [1, -1, -1, 1]) / cells[:, 1].sum() ** 0.5
        if first[0].variable != second[0].variable and score > best:
            best, chosen = score, (first, second)
    if chosen is None:
        return
    (high, low), others = chosen
    figures = counted.asked(*product((high, low), others))
    if _differ(gaps := figures[:, :2] - figures[:, 2:]):
        one, two = (target.gap(counted.lead, each) for each in gaps[0])
        yield (
            f"The strongest interaction: the gap between the cases where {high} and those where "
            f"{low} is {one} if {others[0]}, and {two} if {others[1]}."
        )


def _heap(counted: _Counted, drivers: Drivers) -> Iterator[str]:
    """Name a value of the target that many cases have, if a leading gap owes much to them."""
    if counted.lead.focus is not None:
        return
    knots, picks = np.unique(counted.figures, return_inverse=True)
    counts = np.bincount(picks, counted.weights).astype(np.float64)
    for place in heaps_of(knots, counts / counts.sum(), counts.sum()).tolist():
        for profile in drivers.found[:_PAIRED]:
            high, low = (each.rows for each in counted.ends(profile))
            gaps = [
                counted.average(high & kept) - counted.average(low & kept)
                for kept in (picks >= 0, picks != place)
                if (high & kept).any() and (low & kept).any()
            ]
            if len(gaps) == 2 and gaps[1] < 0.7 * gaps[0]:
                whole, left = (target.gap(profile, each) for each in gaps)
                yield (
                    f"In {wording.counted(round(counts[place]), 'case')}, {profile.target.title} "
                    f"is exactly {wording.plain(knots[place])}. Without them, the counted gap by "
                    f"{profile.given.title} would be {left} and not {whole}."
                )
                return


def _differ(figures: Floats) -> bool:
    lower, upper = bounds(np.diff(figures[1:]).T, LEVEL)
    return bool(lower[0] > 0 or upper[0] < 0)
