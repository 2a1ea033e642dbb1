"""What the check of fit returns. Each property hands out a fresh copy."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import pandas as pd

from bnpost.core.wording import counted
from bnpost.display import checks, page
from bnpost.display.words import Words
from bnpost.results.noted import Noted, Shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NOT_LINEAR = (
    " So the table is not linear-Gaussian, and the intervals are likely too narrow. The regression "
    "prior follows curves and skew."
)


@dataclass(frozen=True, eq=False, repr=False)
class FitCheck(Noted, Shown):
    """How the real one- and two-way tables compare with those of replicated cases."""

    _table: pd.DataFrame
    _resembling: bool = False  # whether neighbouring rows were alike
    _linear: bool = False  # whether the model is linear-Gaussian

    @property
    def table(self) -> pd.DataFrame:
        """A row per table, the worst first.

        `first` and `second` are the variables (`second` is "" in a one-way table), and `cases`
        counts the cases that show them. `discrepancy` is the real table's deviance G², `expected`
        its mean in the replicates, and `limit` the value above which it is `flagged`. `p_value`
        is the share of replicates that are as far off; `adjusted` is the share in which any table
        is. `cell` is the cell furthest off, with its `observed` and `predicted` counts.
        """
        return self._table.copy()

    @property
    def missed(self) -> list[tuple[str, ...]]:
        """The variables of each flagged table, the worst first."""
        flagged = self._table[self._table["flagged"]]
        pairs = zip(flagged["first"], flagged["second"], strict=True)
        return [(first, second) if second else (first,) for first, second in pairs]

    @property
    def verdict(self) -> Literal["fits", "misfit"]:
        """Whether no table is flagged ("fits"), or some are ("misfit")."""
        return "misfit" if self._table["flagged"].any() else "fits"

    @property
    def summary(self) -> str:
        """The verdict in plain words."""
        return self._said(Words())

    def _said(self, words: Words) -> str:
        alike = " Neighbouring rows resemble each other, so the cases may not be independent."
        bent = _NOT_LINEAR * (self._linear and self.verdict == "misfit")
        return self._of_tables(words) + bent + alike * self._resembling

    def _of_tables(self, words: Words) -> str:
        tables = counted(len(self._table), "one- and two-way table")
        if not (missed := self.missed):
            return f"Of {tables}, none is flagged as further from the model than chance explains."
        kind = "dependence between" if len(missed[0]) == 2 else "distribution of"
        worst = self._table.iloc[0]
        return (
            f"The model fails to reproduce {len(missed):,} of {tables}. The worst is the {kind} "
            f"{' and '.join(map(words.title, missed[0]))}: {worst['cell']} occurs in "
            f"{counted(worst['observed'], 'case')}, and the model expects "
            f"{worst['predicted']:,.1f}."
        )

    def plot(self) -> "Figure":
        """Draw the worst tables' discrepancies beside what chance allows."""
        return self._plot(Words())

    def _plot(self, words: Words) -> "Figure":
        from bnpost.display import validation

        return validation.fit_figure(self._table, words)

    def __repr__(self) -> str:
        return f"FitCheck({self.verdict}). {self.summary}"

    def _section(self, words: Words) -> page.Section:
        return checks.fit(words, self._said(words), self._table, self._plot(words), self.notes)
