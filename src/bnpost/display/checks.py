"""Lay out the check of fit, a cross-validation, and the sensitivity to the prior."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from bnpost.core.wording import chance
from bnpost.display import answers
from bnpost.display.page import Block, Figure, Paragraph, Section
from bnpost.display.words import Words

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Plot


def sensitivity(words: Words, table: pd.DataFrame, plot: Plot, notes: Sequence[str]) -> Section:
    """Show how edges move with the weight of the prior."""
    text = (
        "The structure was learned again with the prior counted as more or fewer imagined cases "
        "(its equivalent sample size). An arrow whose probability moves much rests on the prior."
    )
    shown = table.map(chance).rename(columns=lambda size: f"size {size:g}")
    chart = Figure(plot, "The probability of the arrows that move most, at each size.")
    blocks = [Paragraph(text), chart, answers.head(words, shown), *answers.notes(words, notes)]
    return Section("How much does the prior matter?", blocks)


def cross_validation(
    words: Words,
    target: str,
    summary: str,
    scores: pd.DataFrame,
    by_fold: pd.DataFrame,
    plot: Plot,
    notes: Sequence[str],
) -> Section:
    """Show how well a variable was predicted."""
    caption = "Calibration. Where the predictions can be trusted, the points lie on the diagonal."
    folds = Section("Each fold", [answers.head(words, by_fold, rows=answers.MAX_ROWS)], folded=True)
    models = scores.set_axis(["this network", "a linear model", "no other variable"])
    names = {"auc": "AUC", "brier": "Brier score", "rmse": "root mean square error"}
    table = answers.head(words, models.rename(columns=names).rename_axis("predicted from"))
    blocks: list[Block] = [Paragraph(words.note(summary)), table, Figure(plot, caption), folds]
    title = f"How well is {words.title(target)} predicted in new cases?"
    return Section(title, [*blocks, *answers.notes(words, notes)])


def fit(
    words: Words, summary: str, table: pd.DataFrame, plot: Plot, notes: Sequence[str]
) -> Section:
    """Show which tables of counts the model misses."""
    caption = (
        "Cases were simulated from the model and counted, one or two variables at a time. These "
        "are the counts that differ most from the real ones. A mark beyond its grey bar is more "
        "than chance explains. One inside it is not flagged, which does not show that it is right."
    )
    worst = answers.head(
        words, table[["first", "second", "flagged", "cell", "observed", "predicted"]]
    )
    cells = Section("The cell that is furthest off in each", [worst], folded=True)
    blocks: list[Block] = [Paragraph(words.note(summary)), Figure(plot, caption), cells]
    return Section("Does the model fit?", [*blocks, *answers.notes(words, notes)])
