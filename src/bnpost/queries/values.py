"""Predict a number for each row of a table."""

import numpy as np
import pandas as pd

from bnpost.core.cases import Rows
from bnpost.queries.question import Engine
from bnpost.results.estimate import Distribution

_ROWS = 1024  # whose quantiles are found at once


def predicted(question: Engine, rows: Rows, target: int) -> pd.DataFrame:
    """Return each row's predictive mean, and an interval for its value."""
    support, tail = question.support(target), (1 - question.level) / 2
    Distribution(support, np.zeros(0), np.zeros(0)).numbers()
    shares, parts = question.predictive(rows, target), [np.zeros((0, 3))]
    for start in range(0, shares.shape[1], _ROWS):
        some = shares[:, start : start + _ROWS]
        found = Distribution(support, some, some[:, np.newaxis])
        parts.append(np.column_stack([found.mean()[0], *map(found.quantile, (tail, 1 - tail))]))
    return pd.DataFrame(np.concatenate(parts), rows.index, ["mean", "lower", "upper"])
