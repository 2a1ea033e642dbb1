"""Lay out the results of questions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bnpost.core import wording as numbers
from bnpost.core.domain import State
from bnpost.core.errors import warn
from bnpost.display.page import Bar, Block, Figure, Paragraph, Row, Section, Table
from bnpost.display.words import Words

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Plot

MAX_ROWS = 60
FEW_CASES = 5  # A count of fewer is no guide, and could point at a person.

_MEANINGS = {
    "without": "Each row gives a probability without one finding, and the change that it makes.",
    "bits": "The more bits, the more there is to gain from finding a variable out.",
    "variance": "More cases like those in the top rows would narrow the interval most.",
}


def largest(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows whose first column is largest in size, in their order."""
    size = table.iloc[:, 0].abs().to_numpy()
    return table.iloc[np.sort(np.argsort(-size, kind="stable")[:MAX_ROWS])]


def plot(words: Words, title: str, table: pd.DataFrame, *, change: bool = False) -> "Plot":
    """Draw the value and the interval in each row of `Answer.table` or `Effect.table`."""
    from bnpost.display import charts

    if len(shown := largest(table)) < len(table):
        warn(f"The plot shows the largest {len(shown)} of {len(table):,} rows.")
    names = list(map(words.title, table.index.names))
    labels = [", ".join(map(": ".join, zip(names, row, strict=True))) for row in words.index(shown)]
    return charts.intervals(labels, shown.iloc[:, :3].to_numpy(), words.text(title), change=change)


def answer(
    words: Words,
    title: str,
    table: pd.DataFrame,
    level: float,
    remarks: Sequence[str],
    mean: Sequence[float] = (),
    matching: "pd.Series[float] | None" = None,
) -> Section:
    """Draw a bar for each row of `Answer.table`, beside the count of its `matching` cases."""
    shown = largest(table)
    figures = shown[["probability", "lower", "upper"]].to_numpy().tolist()
    rows: list[tuple[object, ...]]
    rows = [(*states, Bar(*each)) for states, each in zip(words.index(shown), figures, strict=True)]
    ranged = bool((table["lower"] < table["upper"]).any())
    last = f"Probability, with its {100 * level:g}% interval" if ranged else "Probability"
    header = [*map(words.title, table.index.names), last]
    if matching is not None and matching.sum() >= FEW_CASES:
        header.append(f"Of the {numbers.plain(round(matching.sum()))} matching cases")
        counts = matching.to_numpy()[table.index.get_indexer(shown.index)]
        rows = [(*row, round(count)) for row, count in zip(rows, counts, strict=True)]
    said = [Paragraph(f"The mean is {_estimate(mean)}.")] if mean else []
    listed = Table(header, rows, _cut(shown, table))
    return Section(words.text(title), [*said, listed, *notes(words, remarks)])


def _estimate(figures: Sequence[float]) -> str:
    value, lower, upper = figures
    if lower == upper:
        return numbers.plain(float(f"{value:.4g}"))
    return "{} ({} to {})".format(*(numbers.rounded(each, upper - lower) for each in figures))


def effect(
    words: Words,
    title: str,
    table: pd.DataFrame,
    baseline: State,
    no_path: float,
    level: float,
    remarks: Sequence[str],
    means: pd.DataFrame | None = None,
) -> Section:
    """Say an effect's largest change in words, and tabulate `Effect.table`."""
    cause, target = map(words.title, table.index.names)
    before = words.state(table.index.names[0], baseline)
    shown = largest(table)
    figures = shown[["effect", "lower", "upper"]].to_numpy().tolist()
    rows = [
        (*states, numbers.points(change), f"{numbers.points(lower)} to {numbers.points(upper)}")
        for states, (change, lower, upper) in zip(words.index(shown), figures, strict=True)
    ]
    header = [f"{cause} set to", target, "Change in points", f"{100 * level:g}% interval"]
    if not (ranged := bool((table["lower"] < table["upper"]).any())):
        header = header[:-1]
    text = f"The probability that no chain of arrows leads from {cause} to {target}, so that there "
    text += f"is no effect, is {numbers.chance(no_path) if ranged else f'{no_path:.0%}'}."
    if means is not None:
        place = int(means["effect"].abs().to_numpy().argmax())
        text = (
            f"Setting {cause} to {words.index(means)[place][0]} instead of {before} changes the "
            f"mean of {target} by {_estimate(means.iloc[place].tolist())}. {text}"
        )
    elif rows:
        chosen, state, change, interval = rows[int(shown["effect"].to_numpy().argmax())]
        text = (
            f"Setting {cause} to {chosen} instead of {before} changes the probability that "
            f"{target} is {state} by {change} percentage points"
            f"{f' ({interval})' if ranged else ''}. {text}"
        )
    named = table.index.names[0]
    heading = words.text(title).replace(f"when {named} is set", f"when {cause} is set")
    heading = heading.replace(f"against {baseline}", f"against {before}")
    listed = Table(header, [row[: len(header)] for row in rows], _cut(shown, table))
    caption = "Each bar is a change, and a dark line its interval."
    chart = Figure(plot(words, "", shown, change=True), caption)
    return Section(heading, [Paragraph(text), Row([listed, chart]), *notes(words, remarks)])


def curve(
    words: Words, title: str, table: pd.DataFrame, drawn: "Plot", remarks: Sequence[str]
) -> Section:
    """Show an answer across a variable, with its table folded under it."""
    chart = Figure(drawn, "The model's answer, with its interval.")
    listed = Section("The curve as a table", [head(words, table, MAX_ROWS)], folded=True)
    return Section(words.text(title), [chart, listed, *notes(words, remarks)])


def diagnosis(
    words: Words, title: str, table: pd.DataFrame, remarks: Sequence[str], *, whole: bool = False
) -> Section:
    """Tabulate a diagnosis, or its most important rows, and say what its columns mean."""
    meanings = [_MEANINGS[name] for name in table.columns if name in _MEANINGS]
    if whole:
        table = table.assign(state=list(map(words.state, table.index, table["state"])))
    listed = head(words, table, len(table)) if whole else head(words, table)
    return Section(words.text(title), [*map(Paragraph, meanings), listed, *notes(words, remarks)])


def head(words: Words, frame: pd.DataFrame, rows: int = 15) -> Table:
    """Tabulate the top of a frame whose most important rows come first, to three figures."""
    shown = frame.head(rows)
    names = [name for name in frame.index.names if name is not None] and list(frame.index.names)
    header = [
        words.title(name) if name in words.variables else str(name or "").replace("_", " ")
        for name in (*names, *map(str, frame.columns))
    ]
    cells = [
        [_rounded(words, cell) for cell in (*(key if names else ()), *row)]
        for key, row in zip(words.index(shown), shown.to_numpy(object), strict=True)
    ]
    caption = f"The first {rows} of {len(frame):,} rows." if len(frame) > rows else ""
    return Table(header, cells, caption)


def notes(words: Words, sentences: Sequence[str]) -> list[Block]:
    """Put a result's notes in small print."""
    said = words.notes(sentences)
    return [Paragraph(" ".join(said), quiet=True)] if said else []


def _rounded(words: Words, cell: object) -> object:
    if isinstance(cell, str):
        return words.text(cell)
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if isinstance(cell, float):
        return float(np.round(cell)) if abs(cell) >= 100 else float(f"{cell:.3g}")
    return cell


def _cut(shown: pd.DataFrame, table: pd.DataFrame) -> str:
    return f"The largest {len(shown)} of {len(table):,} rows." if len(shown) < len(table) else ""
