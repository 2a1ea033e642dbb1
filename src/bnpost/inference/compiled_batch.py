"""Lay a batch of many different graphs out flat, for the compiled elimination."""

from collections.abc import Generator

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.inference import cliques
from bnpost.inference.contraction import LEAST_SAFE
from bnpost.inference.factor_batch import FactorBatch, FamilyFactor
from bnpost.inference.logs import log
from bnpost.inference.plan import BATCH_CELLS, Scope
from bnpost.inference.targets import Targets

_MOST_ROWS = 64


class CompiledBatch:
    """A batch's members, ready to be measured and eliminated."""

    def __init__(self, batch: FactorBatch, targets: Targets) -> None:
        self._batch, self._targets = batch, targets
        self._tables, self._members, self._versions = _numbered(batch)
        self._flat = _flat(self._tables)
        self._cells = targets.cells(batch.cards)

    def sizes(self) -> Ints:
        """Return roughly how many cells each member needs for the first row."""
        return self._eliminate(slice(None), self._layout(slice(0, 1)), 0)[1]

    def evaluate(self) -> Generator[tuple[Ints, slice, Floats], None, list[tuple[Ints, slice]]]:
        """Yield what `batches.evaluate` does, and return the members and rows that are left over.

        Those are too wide for the workspace, or so improbable that they need logarithms.
        """
        total = self._batch.evidence.rows
        height = min(total, _MOST_ROWS, max(BATCH_CELLS // self._cells, 1))
        width = max(BATCH_CELLS // (self._cells * height), 1)
        left = []
        for top in range(0, total, height):
            rows = slice(top, min(top + height, total))
            layout, first = self._layout(rows), 0
            while first < len(self._members):
                out, _ = self._eliminate(slice(first, first + width), layout, BATCH_CELLS)
                safe = (out.sum(2) > LEAST_SAFE).all(1)
                if safe.any():
                    yield first + safe.nonzero()[0], rows, log(out[safe]).transpose(2, 0, 1)
                if not safe.all():
                    left.append((first + (~safe).nonzero()[0], rows))
                first += len(out)
        return left

    def _layout(self, rows: slice) -> tuple[Ints, Ints]:
        return _columns(self._tables, rows), _known(self._batch, rows, self._targets.kept)

    def _eliminate(self, some: slice, layout: tuple[Ints, Ints], room: int) -> tuple[Floats, Ints]:
        """Return the answers and sizes of as many of these members as one call does."""
        members, (columns, known) = self._members[some], layout
        out = np.zeros((len(members), len(known), self._cells if room else 0))
        sizes = np.zeros(len(members), dtype=np.int64)
        done = cliques.eliminate(
            np.array(self._batch.cards),
            (*self._flat, columns),
            known,
            members,
            self._versions[some],
            np.array(self._targets.variables, dtype=np.int64),
            self._targets.apart,
            np.empty(room),
            np.empty(room, dtype=np.int64),
            out,
            sizes,
        )
        return out[:done], sizes[:done]


def _numbered(batch: FactorBatch) -> tuple[list[FamilyFactor], Ints, Ints]:
    """List the tables and soft findings, and give each member's places and versions in the list."""
    soft = [
        FamilyFactor(
            (v,), logs[:, np.newaxis], np.arange(logs.shape[1]) if logs.shape[1] > 1 else None
        )
        for v, logs in batch.evidence.soft.items()
    ]
    tables = [*batch.tables.values(), *soft]
    numbers = np.full(max(batch.tables) + 2, -1)  # the spare last one serves LEFT_OUT
    numbers[list(batch.tables)] = np.arange(len(batch.tables))
    shared = np.tile(np.arange(len(batch.tables), len(tables)), (len(batch.members), 1))
    members = np.hstack([numbers[batch.members], shared])
    return tables, members, np.hstack([batch.versions, np.zeros_like(shared)])


def _columns(tables: list[FamilyFactor], rows: slice) -> Ints:
    columns = np.zeros((rows.stop - rows.start, len(tables)), dtype=np.int64)
    for t, table in enumerate(tables):
        if table.columns is not None:
            columns[:, t] = table.columns[rows]
    return columns


def _known(batch: FactorBatch, rows: slice, kept: Scope) -> Ints:
    """Return, by (row, variable), the one state that a soft finding allows, or −1."""
    known = np.full((rows.stop - rows.start, len(batch.cards)), -1)
    for v, logs in batch.evidence.part(rows).soft.items():
        if v not in kept:
            known[:, v] = np.where(np.isfinite(logs).sum(0) == 1, logs.argmax(0), -1)
    return known


def _flat(tables: list[FamilyFactor]) -> tuple[Floats, Ints, Ints, Ints]:
    """Return the tables' values end to end, their scopes, their starts and their last two axes."""
    width = 1 + max(len(table.scope) for table in tables)
    # The spare last scope is empty, and serves a table that is left out.
    scopes = [(*scope, *[-1] * width)[:width] for scope in [*(t.scope for t in tables), ()]]
    values = np.concatenate([table.logs.ravel() for table in tables])
    starts = np.cumsum([0, *(table.logs.size for table in tables)])
    shapes = np.array([table.logs.shape[-2:] for table in tables])
    return np.exp(values, out=values), np.array(scopes), starts, shapes
