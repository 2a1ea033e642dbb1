"""Lay out the results of questions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bnpost.core import wording as numbers
from bnpost.core.domain import Variable
from bnpost.core.errors import warn
from bnpost.display.page import Bar, Block, Figure, Paragraph, Section, Table

if TYPE_CHECKING:
    import matplotlib.figure

MAX_ROWS = 60

_MEANINGS = {
    "without": "Each row gives a probability without one finding, and the change that it makes.",
    "bits": "The more bits, the more there is to gain from finding a variable out.",
    "variance": "More cases like those in the top rows would narrow the interval most.",
}


def labels(table: pd.DataFrame) -> list[tuple[str, ...]]:
    """Return each row's states as text, one for each level of the index."""
    return [tuple(map(str, key if table.index.nlevels > 1 else [key])) for key in table.index]


def largest(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows whose first column is largest in size, in their order."""
    size = table.iloc[:, 0].abs().to_numpy()
    return table.iloc[np.sort(np.argsort(-size, kind="stable")[:MAX_ROWS])]


def plot(title: str, table: pd.DataFrame, *, change: bool = False) -> "matplotlib.figure.Figure":
    """Draw the value and the interval in each row of `Answer.table` or `Effect.table`."""
    from bnpost.display import charts

    if len(shown := largest(table)) < len(table):
        warn(f"The plot shows the largest {len(shown)} of {len(table):,} rows.")
    names = [
        ", ".join(f"{name} = {state}" for name, state in zip(table.index.names, row, strict=True))
        for row in labels(shown)
    ]
    return charts.intervals(names, shown.iloc[:, :3].to_numpy(), title, change=change)


def answer(
    title: str,
    variables: Sequence[Variable],
    table: pd.DataFrame,
    level: float,
    remarks: Sequence[str],
) -> Section:
    """Lay out an answer."""
    return Section(title, [distribution(table, level), *notes(remarks)])


def distribution(table: pd.DataFrame, level: float) -> Table:
    """Draw a bar for each row of `Answer.table`."""
    shown = largest(table)
    figures = shown[["probability", "lower", "upper"]].to_numpy().tolist()
    rows = [(*states, Bar(*each)) for states, each in zip(labels(shown), figures, strict=True)]
    ranged = bool((table["lower"] < table["upper"]).any())
    last = f"Probability, with its {100 * level:g}% interval" if ranged else "Probability"
    return Table([*map(str, table.index.names), last], rows, _cut(shown, table))


def effect(
    title: str,
    variables: Sequence[Variable],
    table: pd.DataFrame,
    baseline: object,
    no_path: float,
    level: float,
    remarks: Sequence[str],
) -> Section:
    """Say an effect's largest change in words, and tabulate `Effect.table`."""
    cause, target = map(str, table.index.names)
    shown = largest(table)
    figures = shown[["effect", "lower", "upper"]].to_numpy().tolist()
    rows = [
        (*states, numbers.points(change), f"{numbers.points(lower)} to {numbers.points(upper)}")
        for states, (change, lower, upper) in zip(labels(shown), figures, strict=True)
    ]
    header = [f"{cause} set to", target, "Change in points", f"{100 * level:g}% interval"]
    if not (ranged := bool((table["lower"] < table["upper"]).any())):
        header = header[:-1]
    text = f"The probability that no chain of arrows leads from {cause} to {target}, so that there "
    text += f"is no effect, is {numbers.chance(no_path) if ranged else f'{no_path:.0%}'}."
    if rows:
        chosen, state, change, interval = rows[int(shown["effect"].to_numpy().argmax())]
        text = (
            f"Setting {cause} to {chosen} instead of {baseline} changes the probability that "
            f"{target} is {state} by {change} percentage points"
            f"{f' ({interval})' if ranged else ''}. {text}"
        )
    listed = Table(header, [row[: len(header)] for row in rows], _cut(shown, table))
    caption = "Each bar is a change, and a dark line its interval."
    chart = Figure(plot(title, table, change=True), caption)
    return Section(title, [Paragraph(text), listed, chart, *notes(remarks)])


def diagnosis(
    title: str, table: pd.DataFrame, remarks: Sequence[str], *, whole: bool = False
) -> Section:
    """Tabulate a diagnosis, or its most important rows, and say what its columns mean."""
    meanings = [_MEANINGS[name] for name in table.columns if name in _MEANINGS]
    listed = head(table, len(table)) if whole else head(table)
    return Section(title, [*map(Paragraph, meanings), listed, *notes(remarks)])


def head(frame: pd.DataFrame, rows: int = 15) -> Table:
    """Tabulate the top of a frame whose most important rows come first, to three figures."""
    shown = frame.head(rows).rename(columns=lambda name: str(name).replace("_", " "))
    caption = f"The first {rows} of {len(frame):,} rows." if len(frame) > rows else ""
    named = any(name is not None for name in frame.index.names)
    return Table.of(shown.map(_rounded), caption, index=named)


def notes(sentences: Sequence[str]) -> list[Block]:
    """Put a result's notes in small print."""
    return [Paragraph(" ".join(sentences), quiet=True)] if sentences else []


def _rounded(cell: object) -> object:
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if isinstance(cell, float):
        return float(np.round(cell)) if abs(cell) >= 100 else float(f"{cell:.3g}")
    return cell


def _cut(shown: pd.DataFrame, table: pd.DataFrame) -> str:
    return f"The largest {len(shown)} of {len(table):,} rows." if len(shown) < len(table) else ""
