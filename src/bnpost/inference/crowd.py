"""Lay a stack of many different graphs out flat, for the compiled elimination."""

from collections.abc import Generator

import numpy as np

from bnpost.inference import cliques
from bnpost.inference.contraction import LEAST_SAFE
from bnpost.inference.logs import log
from bnpost.inference.plan import BATCH_CELLS, Scope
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
    tables, members, versions = _numbered(stack)
    flat = _flat(tables)
    cards, variables = np.array(stack.cards), np.array(targets.variables, dtype=np.int64)
    work, index = np.empty(BATCH_CELLS), np.empty(BATCH_CELLS, dtype=np.int64)
    cells, total = targets.cells(stack.cards), stack.evidence.rows
    height = min(total, _MOST_ROWS, max(BATCH_CELLS // cells, 1))
    width = max(BATCH_CELLS // (cells * height), 1)
    left = []
    for top in range(0, total, height):
        rows = slice(top, min(top + height, total))
        known = _known(stack, rows, targets.kept)
        layout = cards, (*flat, _columns(tables, rows)), known
        first = 0
        while first < len(members):
            some = members[first : first + width], versions[first : first + width]
            out = np.zeros((len(some[0]), len(known), cells))
            done = cliques.eliminate(*layout, *some, variables, targets.apart, work, index, out)
            safe = (out[:done].sum(2) > LEAST_SAFE).all(1)
            if safe.any():
                yield first + safe.nonzero()[0], rows, log(out[:done][safe]).transpose(2, 0, 1)
            if not safe.all():
                left.append((first + (~safe).nonzero()[0], rows))
            first += done
    return left


def _numbered(stack: Stack) -> tuple[list[Table], Ints, Ints]:
    """List the tables and soft findings, and give each member's places and versions in the list."""
    soft = [
        Table((v,), logs[:, np.newaxis], np.arange(logs.shape[1]) if logs.shape[1] > 1 else None)
        for v, logs in stack.evidence.soft.items()
    ]
    tables = [*stack.tables.values(), *soft]
    numbers = np.full(max(stack.tables) + 2, -1)  # the spare last one serves LEFT_OUT
    numbers[list(stack.tables)] = np.arange(len(stack.tables))
    shared = np.tile(np.arange(len(stack.tables), len(tables)), (len(stack.members), 1))
    members = np.hstack([numbers[stack.members], shared])
    return tables, members, np.hstack([stack.versions, np.zeros_like(shared)])


def _columns(tables: list[Table], rows: slice) -> Ints:
    columns = np.zeros((rows.stop - rows.start, len(tables)), dtype=np.int64)
    for t, table in enumerate(tables):
        if table.columns is not None:
            columns[:, t] = table.columns[rows]
    return columns


def _known(stack: Stack, rows: slice, kept: Scope) -> Ints:
    """Return, by (row, variable), the one state that a soft finding allows, or −1."""
    known = np.full((rows.stop - rows.start, len(stack.cards)), -1)
    for v, logs in stack.evidence.part(rows).soft.items():
        if v not in kept:
            known[:, v] = np.where(np.isfinite(logs).sum(0) == 1, logs.argmax(0), -1)
    return known


def _flat(tables: list[Table]) -> tuple[Floats, Ints, Ints, Ints]:
    """Return the tables' values end to end, their scopes, their starts and their last two axes."""
    width = 1 + max(len(table.scope) for table in tables)
    # The spare last scope is empty, and serves a table that is left out.
    scopes = [(*scope, *[-1] * width)[:width] for scope in [*(t.scope for t in tables), ()]]
    values = np.concatenate([table.logs.ravel() for table in tables])
    starts = np.cumsum([0, *(table.logs.size for table in tables)])
    shapes = np.array([table.logs.shape[-2:] for table in tables])
    return np.exp(values, out=values), np.array(scopes), starts, shapes
