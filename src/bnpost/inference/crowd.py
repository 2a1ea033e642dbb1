"""Lay a stack of many different graphs out flat, for the compiled elimination."""

from collections.abc import Generator

import numpy as np

from bnpost.inference import cliques
from bnpost.inference.contraction import LEAST_SAFE
from bnpost.inference.logs import log
from bnpost.inference.plan import BATCH_CELLS
from bnpost.inference.stack import Stack, Table
from bnpost.inference.targets import Targets
from bnpost.support.arrays import Floats, Ints

_MOST_ROWS = 64


def evaluate(
    stack: Stack, targets: Targets
) -> Generator[tuple[Ints, slice, Floats], None, list[tuple[Ints, slice]]]:
    """Yield what `batches.evaluate` does, and return the members and rows that are left over.

    Those are too wide for the workspace, or so improbable that they need logarithms.
    """
    evidence, count = stack.evidence, len(stack.members)
    soft = [
        Table((v,), logs[:, np.newaxis], np.arange(evidence.rows) if logs.shape[1] > 1 else None)
        for v, logs in evidence.soft.items()
    ]
    tables = [*stack.tables.values(), *soft]
    numbers = np.full(max(stack.tables) + 2, -1)  # the spare last one serves LEFT_OUT
    numbers[list(stack.tables)] = np.arange(len(stack.tables))
    shared = np.tile(np.arange(len(stack.tables), len(tables)), (count, 1))
    members = np.hstack([numbers[stack.members], shared])
    versions = np.hstack([stack.versions, np.zeros_like(shared)])
    flat = _flat(tables)

    cards, variables = np.array(stack.cards), np.array(targets.variables, dtype=np.int64)
    work, index = np.empty(BATCH_CELLS), np.empty(BATCH_CELLS, dtype=np.int64)
    cells = targets.cells(stack.cards)
    height = min(evidence.rows, _MOST_ROWS, max(BATCH_CELLS // cells, 1))
    left = []
    for top in range(0, evidence.rows, height):
        rows = slice(top, min(top + height, evidence.rows))
        columns = np.zeros((len(tables), rows.stop - top), dtype=np.int64)
        for line, table in zip(columns, tables, strict=True):
            if table.columns is not None:
                line[:] = table.columns[rows]
        first = 0
        while first < count:
            some = slice(first, first + max(BATCH_CELLS // (cells * height), 1))
            out = np.zeros((len(members[some]), cells, rows.stop - top))
            layout = cards, (*flat, columns), members[some], versions[some]
            done = cliques.eliminate(*layout, variables, targets.apart, work, index, out)
            safe = (out[:done].sum(1) > LEAST_SAFE).all(1)
            if safe.any():
                yield first + safe.nonzero()[0], rows, log(out[:done][safe]).swapaxes(0, 1)
            if not safe.all():
                left.append((first + (~safe).nonzero()[0], rows))
            first += done
    return left


def _flat(tables: list[Table]) -> tuple[Floats, Ints, Ints, Ints]:
    """Return the tables' values end to end, their scopes, their starts and their last two axes."""
    width = 1 + max(len(table.scope) for table in tables)
    # The spare last scope is empty, and serves a table that is left out.
    scopes = [(*scope, *[-1] * width)[:width] for scope in [*(t.scope for t in tables), ()]]
    values = np.concatenate([table.logs.ravel() for table in tables])
    starts = np.cumsum([0, *(table.logs.size for table in tables)])
    shapes = np.array([table.logs.shape[-2:] for table in tables])
    return np.exp(values, out=values), np.array(scopes), starts, shapes
