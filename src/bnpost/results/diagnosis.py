"""What a diagnosis returns. Each property hands out a fresh copy."""

import math
from dataclasses import dataclass

import pandas as pd

from bnpost.core.domain import State
from bnpost.display import answers, page
from bnpost.display.words import Words
from bnpost.results.conditions import Conditions
from bnpost.results.noted import Shown

_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Conditions, Shown):
    """A table that explains an answer.

    Attributes
    ----------
    title : str
        The question that the table answers.
    level : float
        The posterior probability between the bounds, where the table has them.
    """

    title: str
    _table: pd.DataFrame

    @property
    def table(self) -> pd.DataFrame:
        """The result. Where the rows have an order of importance, the first matters most."""
        return self._table.copy()

    def __repr__(self) -> str:
        table = self._table.head(_SHOWN).to_string(float_format="{:.3g}".format)
        more = [f"(the first {_SHOWN} of {len(self._table):,} rows)"] * (len(self._table) > _SHOWN)
        return "\n".join([self.title, table, *more, *self.notes])

    def _section(self, words: Words) -> page.Section:
        return answers.diagnosis(words, self.title, self._table, self.notes)


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Diagnosis):
    """The most probable states of all the unseen variables together.

    Attributes
    ----------
    log_probability : float
        The logarithm of `probability`, which can be too small for a float.
    lower, upper : float
        The credible interval of the probability of these states, given the findings.
    """

    log_probability: float
    lower: float
    upper: float

    @property
    def states(self) -> dict[str, State]:
        """The state of each unseen variable."""
        return dict(zip(self._table.index, self._table["state"], strict=True))

    @property
    def probability(self) -> float:
        """The posterior predictive probability of these states, given the findings."""
        return math.exp(self.log_probability)

    def _section(self, words: Words) -> page.Section:
        return answers.diagnosis(words, self.title, self._table, self.notes, whole=True)
