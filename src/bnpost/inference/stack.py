"""The tables of many networks, posterior means or draws, with the evidence entered."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.mixture import Ensemble
from bnpost.inference.contraction import Factor
from bnpost.inference.draws import log_dirichlet
from bnpost.inference.evidence import Evidence
from bnpost.inference.logs import log
from bnpost.inference.plan import MAX_TOTAL_CELLS, WAY_OUT, Scope, TooLargeError, size
from bnpost.inference.relevance import LEFT_OUT, places

_SETTING = -1  # in a scope: the seen parents together, with a state for each setting that occurs


class Table(NamedTuple):
    """One family's log probabilities, with the axes (*scope, version, column)."""

    scope: Scope  # the unseen variables
    logs: Floats
    # The column that each row of evidence reads; None if all read the only one.
    columns: Ints | None

    def pick(self, versions: Ints, rows: slice) -> Factor:
        """Return the factor for some versions and rows."""
        *shape, stored, width = self.logs.shape
        if self.columns is None:
            return Factor(self.scope, self.logs if stored == 1 else self.logs.take(versions, -2))
        index = (versions[: 1 if stored == 1 else None, np.newaxis] * width) + self.columns[rows]
        return Factor(self.scope, self.logs.reshape(*shape, -1).take(index, -1))


@dataclass(frozen=True, eq=False)
class Stack:
    """Member k gives variable i version `versions[k, i]` of `tables[members[k, i]]`."""

    cards: tuple[int, ...]
    evidence: Evidence
    tables: Mapping[int, Table]
    members: Ints
    versions: Ints

    def factor(self, child: int, scope: Scope, members: Ints, rows: slice) -> Factor:
        """Return one variable's tables in these members, broadcast to a scope that holds them."""
        versions = self.versions[members, child]
        parts = [
            (where, self._pick(child, family, versions[where], rows))
            for family, where in places(self.members[members, child])
        ]
        if len(parts) == 1 and len(parts[0][1].scope) == len(scope):
            return parts[0][1]
        width = max(part.values.shape[-1] for _, part in parts)
        values = np.empty((*[self.cards[v] for v in scope], len(members), width))
        for where, part in parts:
            values[..., where, :] = part.over(scope)
        return Factor(scope, values)

    def _pick(self, child: int, family: int, versions: Ints, rows: slice) -> Factor:
        if family != LEFT_OUT:
            return self.tables[family].pick(versions, rows)
        # Other members need this variable, so it will be summed over: the sum must be one.
        states = 1 if child in self.evidence.seen else self.cards[child]
        return Factor((), np.full((1, 1), -math.log(states)))


def means(ensemble: Ensemble, members: Ints, versions: Ints, evidence: Evidence) -> Stack:
    """Stack these members' posterior mean tables."""
    refuse_past(MAX_TOTAL_CELLS, int(cells(ensemble, members, evidence).sum()))
    tables = {}
    for family in np.unique(members[members != LEFT_OUT]).tolist():
        scope, values, seen = sliced(ensemble, family, evidence)
        if not ensemble.known:
            values = values / values.sum(-2, keepdims=True)
        tables[family] = _entered(scope, log(values), seen)
    return Stack(ensemble.cards, evidence, tables, members, versions)


def drawn(
    ensemble: Ensemble, members: Ints, versions: Ints, evidence: Evidence, rng: np.random.Generator
) -> Stack:
    """Stack one draw of the tables for each of these members."""
    tables = {}
    slots = np.zeros_like(members)
    for child in (members != LEFT_OUT).any(0).nonzero()[0].tolist():
        for family, where in places(members[:, child]):
            if family != LEFT_OUT:
                tables[family] = _draw(ensemble, family, versions[where, child], evidence, rng)
                slots[where, child] = np.arange(len(where))
    return Stack(ensemble.cards, evidence, tables, members, slots)


def cells(ensemble: Ensemble, members: Ints, evidence: Evidence) -> Ints:
    """Bound the cells that `sliced` gives for each family in use. The last entry is LEFT_OUT's."""
    found = np.zeros(len(ensemble.mixture.families) + 1, dtype=np.int64)
    for family in np.unique(members[members != LEFT_OUT]).tolist():
        child, parents = ensemble.mixture.families[family]
        unseen = [v for v in parents if v not in evidence.seen]
        settings = min(size(_varying(parents, evidence), ensemble.cards), evidence.rows)
        found[family] = settings * size([*unseen, child], ensemble.cards)
    return found


def refuse_past(limit: int, needed: int) -> None:
    """Refuse tables of too many cells, before any is made."""
    if needed > limit:
        raise TooLargeError(
            f"The tables that this question needs hold {needed:,} cells; the limit is {limit:,}. "
            f"{WAY_OUT}"
        )


def sliced(
    ensemble: Ensemble, family: int, evidence: Evidence
) -> tuple[Scope, Floats, Mapping[int, Ints]]:
    """Return the table rows that the evidence leaves open, with the axes (*scope, version).

    Last come the states that each row of evidence reads on the axes that are seen.
    """
    child, parents = ensemble.mixture.families[family]
    seen = {v: evidence.seen[v] for v in (*parents, child) if v in evidence.seen}
    varying = _varying(parents, evidence)
    if size(varying, ensemble.cards) > evidence.rows:
        given = [v for v in parents if v in seen]
        shape = [ensemble.cards[v] for v in given]
        flat = np.ravel_multi_index([seen[v] for v in given], shape)
        occurring, seen[_SETTING] = np.unique(flat, return_inverse=True)
        settings = dict(zip(given, np.unravel_index(occurring, shape), strict=True))
        values, first = ensemble.parameters.at(family, settings), [_SETTING]
    elif settings := {v: seen[v] for v in parents if v in seen and v not in varying}:
        values, first = ensemble.parameters.at(family, settings)[:, 0], []
    else:
        values, first = ensemble.parameters(family), []
    scope = (*first, *[v for v in parents if v not in settings], child)
    return scope, values.transpose(*range(1, values.ndim), 0), seen


def _varying(parents: Scope, evidence: Evidence) -> list[int]:
    return [v for v in parents if len(evidence.seen.get(v, ())) > 1]


def _draw(
    ensemble: Ensemble, family: int, versions: Ints, evidence: Evidence, rng: np.random.Generator
) -> Table:
    scope, alphas, seen = sliced(ensemble, family, evidence)
    alphas = alphas.take(versions, -1)
    codes = seen.get(scope[-1])
    if codes is None or len(codes) > 1:
        return _entered(scope, log_dirichlet(alphas, rng, -2), seen)
    # Only one state is read, and its share is a Beta: the others can be drawn as one.
    pair = np.stack([alphas.take(codes[0], -2), np.delete(alphas, codes[0], -2).sum(-2)])
    return _entered(scope[:-1], log_dirichlet(pair, rng, 0)[0], seen)


def _entered(scope: Scope, logs: Floats, states: Mapping[int, Ints]) -> Table:
    """Fold the axes of the seen variables into columns."""
    free = [axis for axis, v in enumerate(scope) if v not in states]
    seen = [axis for axis, v in enumerate(scope) if v in states]
    unseen = tuple(scope[axis] for axis in free)
    if not seen:
        return Table(unseen, logs[..., np.newaxis], None)
    columns = np.ravel_multi_index(
        [states[scope[axis]] for axis in seen], [logs.shape[axis] for axis in seen]
    )
    logs = logs.transpose(*free, -1, *seen)
    logs = logs.reshape(*logs.shape[: len(free) + 1], -1)
    if len(columns) == 1:
        return Table(unseen, logs.take(columns, -1), None)
    return Table(unseen, np.ascontiguousarray(logs), columns)
