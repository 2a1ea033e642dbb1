"""What `curve` returns. Each property hands out a fresh copy."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bnpost.core.arrays import Floats
from bnpost.core.domain import State, Variable
from bnpost.core.wording import is_number
from bnpost.display import answers, page
from bnpost.display.words import Words, word
from bnpost.results.conditions import Conditions, heading, labels, product
from bnpost.results.estimate import Distribution, bounds
from bnpost.results.noted import Shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Conditions, Shown):
    """An answer across the values of another variable, with a credible interval at each.

    Attributes
    ----------
    causal : bool
        Whether that variable is set from outside, and not merely seen.
    level : float
        The posterior probability between the bounds, at each point.
    """

    _along: Variable
    _settings: tuple[State, ...]
    _distribution: Distribution
    causal: bool

    @property
    def target(self) -> str:
        """The variable that is asked about."""
        return self._distribution.support.variable.name

    @property
    def along(self) -> str:
        """The variable that varies."""
        return self._along.name

    @property
    def title(self) -> str:
        """The question, in words."""
        subject = heading(self.target, self._given, self._do, self._soft)
        if self._distribution.support.measured:
            subject = f"E{subject[1:]}"
        return f"{subject} as {self.along} {'is set' if self.causal else 'varies'}"

    @property
    def table(self) -> pd.DataFrame:
        """For a number, its `mean`, `lower` and `upper` at each point; else `probabilities`."""
        if not self._distribution.support.measured:
            return self.probabilities
        mean, draws = self._distribution.mean()
        lower, upper = bounds(draws.T, self.level)
        index = labels(self._settings, self.along)
        return pd.DataFrame({"mean": mean, "lower": lower, "upper": upper}, index)

    @property
    def probabilities(self) -> pd.DataFrame:
        """`probability`, `lower` and `upper`, indexed by (point, state of the target)."""
        probability, draws = self._distribution.by_state()
        columns = probability, *bounds(draws, self.level)
        states = labels(self._distribution.support.variable.states, self.target)
        return pd.DataFrame(
            np.column_stack([each.T.ravel() for each in columns]),
            product([labels(self._settings, self.along), states]),
            ["probability", "lower", "upper"],
        )

    def plot(self) -> "Figure":
        """Draw the mean with its band; or the probability of the state that moves most."""
        from bnpost.display import curves

        target, table = self._distribution.support.variable, self.table
        answer, share = f"Mean of {target.title}", not self._distribution.support.measured
        values: Floats = table.to_numpy()
        if share:
            values = values.reshape(len(self._settings), -1, 3)
            moved = np.ptp(values[:, ::-1, 0], axis=0).round(9)
            state = len(moved) - 1 - int(moved.argmax())
            answer = f"Probability that {target.title} is {word(target, target.states[state])}"
            values = values[:, state]
        x: Floats | list[str] = [word(self._along, each) for each in self._settings]
        if len(x) > 2 and all(map(is_number, self._settings)):
            x = np.array(self._settings, dtype=np.float64)
        return curves.curve(self._along.title, answer, x, values, share=share)

    def __repr__(self) -> str:
        return "\n".join([self.title, repr(self.table), *self.notes])

    def _section(self, words: Words) -> page.Section:
        words = words.knowing((self._along, self._distribution.support.variable))
        return answers.curve(words, self.title, self.table, self.plot(), self.notes)
