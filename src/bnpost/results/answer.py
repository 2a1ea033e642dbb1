"""What a question returns. Each property hands out a fresh copy."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bnpost.core import arguments
from bnpost.core.arrays import Floats
from bnpost.core.domain import Variable
from bnpost.core.errors import BnpostError
from bnpost.core.finding import Finding
from bnpost.display import answers, page
from bnpost.display.words import Words
from bnpost.results.conditions import Conditions, heading, labels, product
from bnpost.results.estimate import Distribution, Estimate, bounds
from bnpost.results.matching import Matching
from bnpost.results.noted import Shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Answer(Conditions, Shown):
    """The distribution of one or several variables, with a credible interval for each state.

    Attributes
    ----------
    level : float
        The posterior probability between `lower` and `upper`.
    """

    _variables: tuple[Variable, ...]
    _probability: Floats
    _draws: Floats  # (cell, draw)
    _error: Floats | None = None
    _distribution: Distribution | None = None  # of a single target
    _matching: Matching | None = None
    _weighted: bool = False

    @property
    def title(self) -> str:
        """The question, such as ``P(Fraud | Jewelry=yes)``."""
        return heading(", ".join(self.targets), self._given, self._do, self._soft)

    @property
    def targets(self) -> tuple[str, ...]:
        """The variables that were asked about."""
        return tuple(variable.name for variable in self._variables)

    @property
    def probability(self) -> "pd.Series[float]":
        """The posterior predictive E[P(targets, given)] / E[P(given)], by state.

        This is not the mean of the draws, and a very skewed posterior can put it outside the
        bounds. Several targets give a MultiIndex.
        """
        return self._series(self._probability, "probability")

    @property
    def lower(self) -> "pd.Series[float]":
        """The lower end of each state's equal-tailed credible interval."""
        return self._series(self._bounds[0], "lower")

    @property
    def upper(self) -> "pd.Series[float]":
        """The upper end of each state's equal-tailed credible interval."""
        return self._series(self._bounds[1], "upper")

    @property
    def error(self) -> "pd.Series[float]":
        """The standard error that sampling leaves in `probability`; otherwise zero."""
        exact = np.zeros_like(self._probability)
        return self._series(exact if self._error is None else self._error, "error")

    @property
    def draws(self) -> pd.DataFrame:
        """P(targets | given, tables, structure) for each posterior draw. A Network has one."""
        return pd.DataFrame(self._draws.T, columns=self._index(), copy=True).rename_axis("draw")

    @property
    def table(self) -> pd.DataFrame:
        """The probability and its bounds side by side; after method="weighting", its error too."""
        columns = [self.probability, self.lower, self.upper]
        return pd.concat([*columns, self.error] if self._weighted else columns, axis=1)

    @property
    def matching(self) -> Matching | None:
        """The cases that have the target and meet every finding: their `n`, and their `table`.

        It is None under `do` or `soft`, for a Network, and where the cases are not at hand.
        """
        return self._matching

    @property
    def mean(self) -> Estimate:
        """E[target | findings], with its credible interval. A date is in seconds since 1970.

        Raises
        ------
        BnpostError
            If the model does not see the target as a number.
        """
        return self._estimate(*self._single().mean())

    def probability_in(self, values: object) -> Estimate:
        """Return P(target in `values` | findings), with its credible interval.

        Parameters
        ----------
        values : pandas.Interval, list of states, or state
            An interval's ends may be infinite.
        """
        found = self._single()
        finding = Finding.of(found.support.variable, values, measured=False)
        if finding.code is not None and found.support.variable.bins:
            Finding.of(found.support.variable, [values], measured=False)  # refuses a lone number
        value, draws = found.share(finding)
        return self._estimate(np.minimum(value, 1.0), np.minimum(draws, 1.0))

    def quantile(self, share: float) -> float:
        """Return the least value that the next case stays at or below with probability `share`."""
        return float(self._single().quantile(arguments.fraction("The share of a quantile", share)))

    def prediction_interval(self, level: float = 0.95) -> tuple[float, float]:
        """Return the equal-tailed interval that holds the next case with probability `level`.

        It has the spread of single cases, and so is far wider than the interval of `mean`.
        """
        tail = (1 - arguments.fraction("level", level)) / 2
        return self.quantile(tail), self.quantile(1 - tail)

    def plot(self) -> "Figure":
        """Draw each state's probability with its interval."""
        return answers.plot(Words().knowing(self._variables), self.title, self.table)

    @cached_property
    def _bounds(self) -> Floats:
        return bounds(self._draws, self.level)

    def _single(self) -> Distribution:
        if self._distribution is None:
            raise BnpostError("This answer has several targets. Ask about one of them alone.")
        return self._distribution

    def _estimate(self, value: Floats, draws: Floats) -> Estimate:
        return Estimate(float(value), self.level, draws)

    def _index(self) -> pd.Index:
        return product([labels(variable.states, variable.name) for variable in self._variables])

    def _series(self, values: Floats, name: str) -> "pd.Series[float]":
        return pd.Series(values, self._index(), name=name, copy=True)

    def __repr__(self) -> str:
        interval = f", with {self.level * 100:g}% intervals" if self._draws.shape[1] > 1 else ""
        lines = [self.title + interval, repr(self.table)]
        if self._distribution is not None and self._distribution.support.has_mean:
            lines.append(f"Mean: {self.mean!r}")
        if self._matching is not None:
            lines.append(repr(self._matching))
        return "\n".join([*lines, *self.notes])

    def _section(self, words: Words) -> page.Section:
        words = words.knowing(self._variables)
        mean = []
        if self._distribution is not None and self._distribution.support.has_mean:
            mean = [self.mean.value, self.mean.lower, self.mean.upper]
        counts = None if self._matching is None else self._matching.table * self._matching.n
        return answers.answer(words, self.title, self.table, self.level, self.notes, mean, counts)
