"""The cases that meet a question's findings."""

from dataclasses import dataclass

import pandas as pd

from bnpost.core.wording import plain
from bnpost.results.noted import Noted


@dataclass(frozen=True, eq=False, repr=False)
class Matching(Noted):
    """The cases that have the target and meet every finding, counted with no model.

    Attributes
    ----------
    n : int or float
        Their number. With survey weights it is their effective number.
    """

    n: float
    _shares: "pd.Series[float]"

    @property
    def table(self) -> "pd.Series[float]":
        """The share of these cases in each state of the target; NaN if there are none."""
        return self._shares.copy()

    def _counted(self, place: int) -> str:
        """Write how many have one state, as in ``82 of the 179 matching cases``."""
        count, total = (
            plain(round(float(x), 1)) for x in (self._shares.iloc[place] * self.n, self.n)
        )
        return f"{count} of the {total} matching case{'s' * (total != '1')}"

    def __repr__(self) -> str:
        if not self.n:
            return "\n".join(["No case matches the findings.", *self.notes])
        places = sorted(self._shares.reset_index(drop=True).nlargest(6).loc[lambda s: s > 0].index)
        lines = [f"{self._shares.index[k]}: {self._counted(k)}" for k in places]
        return "\n".join([*lines, *self.notes])
