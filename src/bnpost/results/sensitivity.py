"""What `sensitivity` returns. Each property hands out a fresh copy."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from bnpost.display import checks, page
from bnpost.display.words import Words
from bnpost.results.noted import Noted, Shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LINES = 7


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Noted, Shown):
    """Edge probabilities under several equivalent sample sizes. See `Posterior.sensitivity`."""

    _table: pd.DataFrame

    @property
    def table(self) -> pd.DataFrame:
        """A row per (parent, child) and a column per size; the edges that move most come first.

        An edge that stays below 0.05 is left out.
        """
        return self._table.copy()

    def plot(self) -> "Figure":
        """Draw each edge's probability against the size."""
        return self._plot(Words())

    def _plot(self, words: Words) -> "Figure":
        from bnpost.display import charts

        table = self._table.head(_MOST_LINES)
        edges = [" → ".join(map(words.title, edge)) for edge in table.index]
        return charts.sensitivity(edges, list(map(float, table.columns)), table.to_numpy())

    def __repr__(self) -> str:
        return f"Edge probabilities by equivalent sample size\n{self._table.round(3)}"

    def _section(self, words: Words) -> page.Section:
        return checks.sensitivity(words, self._table, self._plot(words), self.notes)
