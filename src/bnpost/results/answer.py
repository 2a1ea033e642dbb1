"""What a question returns. Each property hands out a fresh copy."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from bnpost.core.arrays import Floats
from bnpost.core.domain import State, Variable
from bnpost.display import answers, page
from bnpost.display.words import Words
from bnpost.results.noted import Noted, Shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def labels(states: Sequence[State], name: str) -> pd.Index:
    """Return an index in which states keep their types."""
    mixed = len({type(state) for state in states}) > 1
    return pd.Index(list(states), name=name, dtype=object if mixed else None, tupleize_cols=False)


def product(levels: Sequence[pd.Index]) -> pd.Index:
    """Return the index of all combinations, in the levels' own order."""
    if len(levels) == 1:
        return levels[0]
    codes = np.indices([len(level) for level in levels]).reshape(len(levels), -1)
    return pd.MultiIndex(cast(Any, levels), list(codes), names=[level.name for level in levels])


def bounds(draws: Floats, level: float) -> Floats:
    """Return the lower and upper equal-tailed quantiles of draws that lie along the second axis."""
    return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1)


def heading(
    subject: str, given: Mapping[str, State], do: Mapping[str, State], soft: Iterable[str]
) -> str:
    """Write a question as P(subject | findings)."""
    terms = [
        *(f"do({name}={state})" for name, state in do.items()),
        *(f"{name}={state}" for name, state in given.items()),
        *(f"a soft finding on {name}" for name in soft),
    ]
    return f"P({subject} | {', '.join(terms)})" if terms else f"P({subject})"


@dataclass(frozen=True, eq=False, repr=False)
class Conditions(Noted):
    """The terms on which a question was answered."""

    _given: dict[str, State]
    _do: dict[str, State]
    _soft: dict[str, dict[State, float]]
    level: float

    @property
    def given(self) -> dict[str, State]:
        """The states that were seen."""
        return dict(self._given)

    @property
    def do(self) -> dict[str, State]:
        """The states that were set from outside."""
        return dict(self._do)

    @property
    def soft(self) -> dict[str, dict[State, float]]:
        """The likelihoods of the soft findings, scaled so that each variable's largest is one."""
        return {name: dict(likelihood) for name, likelihood in self._soft.items()}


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
        """The standard error that likelihood weighting leaves in `probability`; otherwise zero."""
        exact = np.zeros_like(self._probability)
        return self._series(exact if self._error is None else self._error, "error")

    @property
    def draws(self) -> pd.DataFrame:
        """P(targets | given, tables, structure) for each posterior draw. A Network has one."""
        return pd.DataFrame(self._draws.T, columns=self._index(), copy=True).rename_axis("draw")

    @property
    def table(self) -> pd.DataFrame:
        """The probability and its bounds side by side, and any Monte Carlo error."""
        columns = [self.probability, self.lower, self.upper]
        return pd.concat(columns if self._error is None else [*columns, self.error], axis=1)

    def plot(self) -> "Figure":
        """Draw each state's probability with its interval."""
        return answers.plot(Words().knowing(self._variables), self.title, self.table)

    @cached_property
    def _bounds(self) -> Floats:
        return bounds(self._draws, self.level)

    def _index(self) -> pd.Index:
        return product([labels(variable.states, variable.name) for variable in self._variables])

    def _series(self, values: Floats, name: str) -> "pd.Series[float]":
        return pd.Series(values, self._index(), name=name, copy=True)

    def __repr__(self) -> str:
        interval = f", with {self.level * 100:g}% intervals" if self._draws.shape[1] > 1 else ""
        return "\n".join([self.title + interval, repr(self.table), *self.notes])

    def _section(self, words: Words) -> page.Section:
        words = words.knowing(self._variables)
        return answers.answer(words, self.title, self.table, self.level, self.notes)


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Conditions, Shown):
    """How a target changes when a cause is set to each of its states instead of a baseline.

    Attributes
    ----------
    baseline : state
        The state of the cause that the others are compared with.
    no_path : float
        The posterior probability that no directed path leads from the cause to the target.
    level : float
        The posterior probability between the bounds.
    """

    _target: Variable
    _cause: Variable
    baseline: State
    no_path: float
    _change: Floats
    _draws: Floats  # (cell, draw)

    @property
    def title(self) -> str:
        """The question, in words."""
        subject = heading(self.target, self._given, self._do, self._soft)
        return f"The change in {subject} when {self.cause} is set, against {self.baseline}"

    @property
    def target(self) -> str:
        """The variable whose change is measured."""
        return self._target.name

    @property
    def cause(self) -> str:
        """The variable that is set."""
        return self._cause.name

    @property
    def table(self) -> pd.DataFrame:
        """P(target | do(state)) − P(target | do(baseline)): `effect`, `lower` and `upper`.

        The index is (state of the cause, state of the target), without the baseline.
        """
        lower, upper = bounds(self._draws, self.level)
        columns = {"effect": self._change, "lower": lower, "upper": upper}
        return pd.DataFrame(columns, self._index(), copy=True)

    @property
    def draws(self) -> pd.DataFrame:
        """The change under each posterior draw, a column per row of `table`."""
        return pd.DataFrame(self._draws.T, columns=self._index(), copy=True).rename_axis("draw")

    def plot(self) -> "Figure":
        """Draw each change with its interval."""
        words = Words().knowing((self._cause, self._target))
        return answers.plot(words, self.title, self.table, change=True)

    def _index(self) -> pd.Index:
        others = [state for state in self._cause.states if state != self.baseline]
        return product([labels(others, self.cause), labels(self._target.states, self.target)])

    def __repr__(self) -> str:
        no_path = f"Probability of no causal path: {self.no_path:.3g}"
        return "\n".join([self.title, repr(self.table), no_path, *self.notes])

    def _section(self, words: Words) -> page.Section:
        words = words.knowing((self._cause, self._target))
        figures = self.baseline, self.no_path, self.level
        return answers.effect(words, self.title, self.table, *figures, self.notes)
