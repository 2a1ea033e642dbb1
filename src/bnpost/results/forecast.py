"""The steps that follow a series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from bnpost.core.arrays import Floats
from bnpost.core.domain import Variable
from bnpost.core.errors import BnpostError, unknown
from bnpost.display import answers, page
from bnpost.display.words import Words
from bnpost.results.conditions import labels, product
from bnpost.results.noted import Noted, Shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANELS, _MOST_PANELS = 6, 40


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Noted, Shown):
    """Each number's predictive mean and intervals, and the steps that led up to them."""

    variables: tuple[Variable, ...]
    values: Floats  # [step, variable, (mean, then lower and upper for each level)]
    past: Floats  # [step, variable]
    levels: tuple[float, float]  # the one that was asked for, and a narrower one for the chart

    @property
    def table(self) -> pd.DataFrame:
        """`mean`, `lower` and `upper` by (step, variable), with the notes in `attrs`."""
        steps = labels(range(1, len(self.values) + 1), "step")
        index = product([steps, labels([each.name for each in self.variables], "variable")])
        cells = self.values[..., :3].reshape(-1, 3).copy()
        table = pd.DataFrame(cells, index, ["mean", "lower", "upper"])
        table.attrs["notes"] = self.notes
        return table

    def plot(self, names: Sequence[str] | None = None) -> "Figure":
        """Draw a fan chart of these variables, or of the first few."""
        from bnpost.display import fans

        known = [each.name for each in self.variables]
        names = known[:_PANELS] if names is None else names
        if not 0 < len(names) <= _MOST_PANELS:
            raise BnpostError(f"variables must name from 1 to {_MOST_PANELS} variables.")
        if strange := [name for name in names if name not in known]:
            raise unknown("number", strange[0], known, "variables")
        ids = [known.index(name) for name in names]
        titles = [self.variables[v].title for v in ids]
        return fans.fans(titles, self.past[:, ids], self.values[:, ids], self.levels)

    def _section(self, words: Words, first: str | None = None) -> page.Section:
        caption = (
            "The last steps, and what is expected next. The bands hold the coming values with the "
            "stated probability. They allow for doubt about the links and their sizes, and for "
            "chance, but not for a change in how the series behaves."
        )
        if len(self.variables) > _PANELS:
            caption += f" Of the {len(self.variables):,} numbers, {_PANELS} are drawn."
        rows = answers.head(words, self.table, answers.MAX_ROWS)
        listed = page.Section("The forecast as a table", [rows], folded=True)
        shown = sorted(self.variables, key=lambda each: each.name != first)[:_PANELS]
        fans = [page.Figure(self.plot([v.name]), f"The forecast of {v.title}.") for v in shown]
        notes = answers.notes(words, self.notes)
        blocks = [page.Paragraph(caption), page.Grid(fans), listed, *notes]
        return page.Section("The forecast", blocks)
