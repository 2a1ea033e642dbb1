"""What `effect` returns. Each property hands out a fresh copy."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bnpost.core.arrays import Floats
from bnpost.core.domain import State, Variable
from bnpost.display import answers, page
from bnpost.display.words import Words
from bnpost.results.conditions import Conditions, heading, labels, product
from bnpost.results.estimate import Distribution, bounds
from bnpost.results.noted import Shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Conditions, Shown):
    """How a target changes when a cause is set to other states or values than a baseline.

    Attributes
    ----------
    baseline : state or value
        The setting of the cause that the others are compared with.
    no_path : float
        The posterior probability that no directed path leads from the cause to the target.
    level : float
        The posterior probability between the bounds.
    """

    _cause: Variable
    baseline: State
    no_path: float
    _settings: tuple[State, ...]
    _distribution: Distribution  # with a row for the baseline, then one for each setting
    _roles: tuple[str, str]  # what a default baseline and a default setting are
    _single: bool  # whether the title names the one setting

    @property
    def title(self) -> str:
        """The question, in words."""
        subject = heading(self.target, self._given, self._do, self._soft)
        base, other = (f" (its {role})" if role else "" for role in self._roles)
        to = f" to {self._settings[0]}{other}" if self._single else ""
        return (
            f"The change in {subject} when {self.cause} is set{to}, against {self.baseline}{base}"
        )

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
        """P(target | do(setting)) − P(target | do(baseline)): `effect`, `lower` and `upper`.

        The index is (setting of the cause, state of the target), without the baseline.
        """
        return self._frame(self._index(), *map(_changes, self._distribution.by_state()))

    @property
    def ratios(self) -> pd.DataFrame:
        """Risk ratios, P(target | do(setting)) / P(target | do(baseline)), shaped like `table`."""
        return self._frame(self._index(), *map(_ratios, self._distribution.by_state()))

    @property
    def means(self) -> pd.DataFrame:
        """E[target | do(setting)] − E[target | do(baseline)], a row for each setting of the cause.

        Raises
        ------
        BnpostError
            If the model does not see the target as a number.
        """
        point, draws = (_changes(each[np.newaxis]) for each in self._distribution.mean())
        return self._frame(labels(self._settings, self.cause), point, draws)

    @property
    def draws(self) -> pd.DataFrame:
        """The change under each posterior draw, a column per row of `table`."""
        changes = _changes(self._distribution.by_state()[1])
        return pd.DataFrame(changes.T, columns=self._index()).rename_axis("draw")

    def plot(self) -> "Figure":
        """Draw each change with its interval."""
        words = Words().knowing((self._cause, self._target))
        return answers.plot(words, self.title, self.table, change=True)

    @property
    def _target(self) -> Variable:
        return self._distribution.support.variable

    def _index(self) -> pd.Index:
        return product(
            [labels(self._settings, self.cause), labels(self._target.states, self.target)]
        )

    def _frame(self, index: pd.Index, point: Floats, draws: Floats) -> pd.DataFrame:
        lower, upper = bounds(draws, self.level)
        return pd.DataFrame({"effect": point, "lower": lower, "upper": upper}, index)

    def __repr__(self) -> str:
        no_path = f"Probability of no causal path: {self.no_path:.3g}"
        means = []
        if self._distribution.support.has_mean:
            means = [f"The change in the mean of {self.target}:", repr(self.means)]
        return "\n".join([self.title, repr(self.table), *means, no_path, *self.notes])

    def _section(self, words: Words) -> page.Section:
        words = words.knowing((self._cause, self._target))
        figures = self.baseline, self.no_path, self.level
        means = self.means if self._distribution.support.has_mean else None
        return answers.effect(words, self.title, self.table, *figures, self.notes, means)


def _changes(values: Floats) -> Floats:
    """Turn [state, ..., setting] into changes, indexed [setting and state, ...]."""
    return _by_setting(values[..., 1:] - values[..., :1])


def _ratios(values: Floats) -> Floats:
    # A draw in which both are zero shows no change. The floor keeps quantiles clear of ∞ − ∞.
    values = np.maximum(values, 1e-300)
    return _by_setting(values[..., 1:] / values[..., :1])


def _by_setting(values: Floats) -> Floats:
    return np.moveaxis(values, -1, 0).reshape(-1, *values.shape[1:-1])
