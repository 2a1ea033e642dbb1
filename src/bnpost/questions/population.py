"""The cases that a question about causes averages over, and the doubt about whom they stand for.

That doubt is the Bayesian bootstrap's (Rubin, 1981).
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bnpost.core.arrays import Bools, Floats, Ints
from bnpost.core.cases import Rows
from bnpost.core.errors import BnpostError
from bnpost.core.evidence import Evidence, Finding
from bnpost.core.notes import joined
from bnpost.core.numbers import SCALES
from bnpost.core.support import Support
from bnpost.data.read import own_rows
from bnpost.models.protocol import FittedModel, LearnedModel
from bnpost.questions.question import seen

_MOST_ROWS = 5000
_SIMULATED = 100_000  # cases, of a model that holds none


@dataclass(frozen=True, eq=False)
class Population:
    """Some of a model's cases, in an order that depends on their values alone."""

    rows: Rows
    values: Floats  # [variable, row], as the model's networks take them
    weights: Floats
    groups: Ints | None  # of each row

    @classmethod
    def of(
        cls, model: FittedModel, among: Mapping[int, Finding], most: int = _MOST_ROWS
    ) -> "Population":
        """Take the cases that may meet some findings. Of many, an even sample stands for all."""
        rows = _cases(model)
        values, weights = model.placed(rows), rows.weights.copy()
        own, (low, high) = values[: len(model.domain)], model.ranges[: len(model.domain)].T
        own[(low > own.T).T | (high < own.T).T] = np.nan
        if rows.intervened is not None and not (touched := rows.intervened.any(axis=1)).all():
            weights[touched] = 0.0
        met = weights > 0
        for v, finding in among.items():
            fits, blank = meets(model.support(v), finding, values[v]), np.isnan(values[v])
            met, weights = met & (fits | blank.all()), weights * (fits | blank)
        if not met.any():
            findings = Evidence(model.domain, dict(among), {}, {}).named()[0]
            said = joined((seen(*each) for each in findings.items()), by=" and ")
            raise BnpostError(f"There is no case{f' with {said}' * bool(among)} to average over.")
        places = np.flatnonzero(weights)
        if len(places) > most:
            places = np.random.default_rng(0).permutation(places)
            marks = (np.arange(most) + 0.5) * weights.sum() / most
            places, counts = np.unique(
                places[weights[places].cumsum().searchsorted(marks)], return_counts=True
            )
            weights[places] = counts * weights.sum() / most
        groups = None if model.group is None else rows.codes[places, model.group].astype(np.int64)
        return cls(rows.part(places), values[:, places], weights[places], groups)

    def bootstrapped(self, draws: int, rng: np.random.Generator) -> Floats:
        """Draw each row's share of the population, but for a factor."""
        if self.groups is not None:
            return (
                self.weights * rng.exponential(size=(draws, self.groups.max() + 1))[:, self.groups]
            )
        scales = self.rows.raw.get(SCALES, 1.0)
        return scales * rng.gamma(self.weights / scales, size=(draws, len(self.weights)))


def meets(support: Support, finding: Finding, values: Floats) -> Bools:
    """Mark the values that meet a finding. A blank does not."""
    codes = support.codes(np.nan_to_num(values))
    met = finding.holds(values, codes) if support.measured else finding.states()[codes]
    return np.asarray(met & ~np.isnan(values))


def _cases(model: FittedModel) -> Rows:
    cases = model.state.source if isinstance(model, LearnedModel) else model.cases
    if cases is None:
        (drawn,) = model.replicates(1, _SIMULATED, np.random.default_rng(0), None)
        codes: Ints = drawn.T.astype(np.int64)
        distinct, counts = np.unique(codes, axis=0, return_counts=True)
        frame = pd.DataFrame(index=range(len(counts)))
        return Rows(model.domain, distinct.astype(np.int16), frame, counts.astype(np.float64))
    return own_rows(cases, between=True)
