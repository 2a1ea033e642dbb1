"""What a cross-check returns. Each property hands out a fresh copy."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd

from bnpost.core import arguments
from bnpost.core.errors import BnpostError
from bnpost.core.files import PathLike
from bnpost.display import cross_check, page
from bnpost.display.samples import Samples
from bnpost.display.words import Words
from bnpost.results.noted import Noted, Shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Check(Noted, Shown):
    """A posterior set beside what independent methods find.

    Get one from `check_update` or `Posterior.check`.

    Attributes
    ----------
    verdict : {"agree", "disagree", "inconclusive"}
        One comparison beyond its Monte Carlo error gives "disagree", with allowance for the number
        of comparisons. Otherwise a poor R-hat or effective sample size gives "inconclusive".
    summary : str
        The verdict in plain words.
    """

    verdict: Literal["agree", "disagree", "inconclusive"]
    summary: str
    _table: pd.DataFrame
    _overview: pd.DataFrame
    _samples: tuple[Samples, ...]
    _seed: int
    _update: cross_check.Update | None = None

    @property
    def table(self) -> pd.DataFrame:
        """A row for each comparison.

        The columns are check, quantity, statistic, claimed, found, error, z, r_hat, ess and
        verdict. In an exact comparison z is NaN, and error is the rounding that is allowed.
        """
        return self._table.copy()

    @property
    def overview(self) -> pd.DataFrame:
        """A row for each kind of check: its comparisons, their largest |z|, and its verdict."""
        return self._overview.copy()

    def plot(self, kind: str = "densities") -> Figure:
        """Draw PyMC's samples of up to six probabilities. Those that disagree come first.

        Parameters
        ----------
        kind : {"densities", "forest", "ranks"}
            Histograms under the claimed density; the means and intervals beside the claimed ones;
            or the rank plots of the chains.
        """
        arguments.choice("kind", kind, ("densities", "forest", "ranks"))
        if not self._samples:
            raise BnpostError(f"Nothing was sampled, so there is nothing to plot. {self.notes[0]}")
        from bnpost.display import sample_plots

        figure: Figure = getattr(sample_plots, kind)(self._samples)
        return figure

    def report(self, path: PathLike, *, title: str | None = None) -> Path:
        """Write the check as one HTML file that works offline, and return its path."""
        blocks = cross_check.whole(self._section(Words()), self._update, self.table, self._seed)
        default = "A Bayesian update, checked" if self._update else "A posterior, checked"
        return page.write(path, default if title is None else str(title), blocks)

    def __repr__(self) -> str:
        return f"Check({self.verdict}; {len(self._table):,} comparisons)"

    def _section(self, words: Words) -> page.Section:
        tables = self._overview, self._table
        return cross_check.section(
            words, self.verdict, self.summary, *tables, self._samples, self.notes
        )
