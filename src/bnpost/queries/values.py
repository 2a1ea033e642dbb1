"""Predict a number for each row of a table."""

import numpy as np
import pandas as pd

from bnpost.core.cases import Rows
from bnpost.queries.question import Engine
from bnpost.results.estimate import Distribution


def predicted(question: Engine, rows: Rows, target: int) -> pd.DataFrame:
    """Return each row's predictive mean, and an interval for its value."""
    support, tail = question.support(target), (1 - question.level) / 2
    Distribution(support, np.zeros(0), np.zeros(0)).numbers()
    table = np.empty((len(rows.codes), 3))
    for places, found in question.by_row(rows, target):
        table[places] = np.column_stack([found.mean()[0], *map(found.quantile, (tail, 1 - tail))])
    return pd.DataFrame(table, rows.index, ["mean", "lower", "upper"])
