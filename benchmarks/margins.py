"""Hold the simplest answers to the counts: each column's own mean, or its commonest state's share.

A chain of regressions need not give these back, so they show where drawn networks go astray. Gaps
and widths are in units of counting's standard error and interval.

    python benchmarks/margins.py DATA_FOLDER [--tables titanic randhie]
"""

import argparse
import sys
import warnings
from pathlib import Path

import common
import numpy as np
from calls import read

import bnpost as bp
from reports import TABLES

WIDE = {"cystic_fibrosis", "coping", "residential", "myocardial"}


def compared(post, column):
    """Return the gap, the width, and whether the interval holds the count."""
    answer = post.query(column.name)
    try:
        mean, counted, error = answer.mean, column.mean(), column.sem()
        value, lower, upper = mean.value, mean.lower, mean.upper
    except bp.BnpostError:
        state, counted = next(column.value_counts(normalize=True).items())
        error = np.sqrt(counted * (1 - counted) / len(column))
        value, lower, upper = answer.table.loc[state]
    return abs(value - counted) / error, (upper - lower) / 3.92 / error, lower <= counted <= upper


def measured(name, folder):
    post = bp.learn(table := read(name, folder)[0])
    names = [each for each in post.variables if each in table and table[each].nunique() > 1]
    gaps, widths, held = np.array([compared(post, table[each].dropna()) for each in names]).T
    row = {"table": name, "columns": len(names), "held": int(held.sum())}
    row |= {"median gap": np.median(gaps), "largest gap": gaps.max(), "at": names[gaps.argmax()]}
    row |= {"median width": np.median(widths), "largest width": widths.max()}
    print(row, file=sys.stderr, flush=True)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", default=[k for k in TABLES if k not in WIDE])
    options = parser.parse_args()
    warnings.simplefilter("ignore", bp.BnpostWarning)
    common.print_table(measured(name, options.data) for name in options.tables)


if __name__ == "__main__":
    main()
