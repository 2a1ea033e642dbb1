"""Put a stack of networks through the contraction in batches of bounded size.

Members with different graphs share a batch when each variable's table is broadcast to the union
of its parents among them. A group that this makes too wide is split in two.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from bnpost.inference import contraction
from bnpost.inference.contraction import Factor
from bnpost.inference.plan import Plan, Scope, plan, size
from bnpost.inference.relevance import LEFT_OUT
from bnpost.inference.stack import Stack
from bnpost.support.arrays import Bools, Floats, Ints

BATCH_CELLS = 2**22
# Planning and calling NumPy for one factor take as long as this many cells of arithmetic.
_OVERHEAD_CELLS = 2**16


@dataclass(frozen=True)
class Targets:
    """The unseen variables asked about: their joint table or, if `apart`, each one's own."""

    variables: Scope
    apart: bool = False

    def cells(self, cards: tuple[int, ...]) -> int:
        """Count the cells of the answer, in which tables lie flat and end to end."""
        each = [cards[v] for v in self.variables]
        return sum(each) if self.apart else math.prod(each)

    def spans(self, cards: tuple[int, ...]) -> dict[int, slice]:
        """Return where each variable's own table lies among the cells."""
        ends = accumulate(cards[v] for v in self.variables)
        return {v: slice(end - cards[v], end) for v, end in zip(self.variables, ends, strict=True)}


class Group(NamedTuple):
    """Members that are contracted together."""

    members: Ints
    scopes: dict[int, Scope]  # by variable whose table is needed: its unseen axes in any member
    plan: Plan

    def factors(self, stack: Stack, rows: slice) -> list[Factor]:
        """Return the children's tables, then the soft findings, then a factor of one."""
        tables = [stack.factor(v, scope, self.members, rows) for v, scope in self.scopes.items()]
        soft = [
            Factor((v,), logs[:, np.newaxis, rows if logs.shape[1] > 1 else slice(None)])
            for v, logs in stack.evidence.soft.items()
        ]
        return [*tables, *soft, Factor((), np.zeros((1, 1)))]


def evaluate(stack: Stack, targets: Targets) -> Iterator[tuple[Ints, slice, Floats]]:
    """Yield members, rows and their log P(targets, evidence), with the axes (cell, member, row)."""
    total = stack.evidence.rows
    for group in groups(stack, () if targets.apart else targets.variables):
        room = max(BATCH_CELLS // group.plan.cells, 1)
        height = min(total, room)
        width = room // height
        for first in range(0, len(group.members), width):
            batch = group._replace(members=group.members[first : first + width])
            for top in range(0, total, height):
                rows = slice(top, min(top + height, total))
                logs = _contract(stack, batch, rows, targets)
                shape = (len(logs), len(batch.members), rows.stop - top)
                yield batch.members, rows, np.broadcast_to(logs, shape)


def _contract(stack: Stack, batch: Group, rows: slice, targets: Targets) -> Floats:
    factors = batch.factors(stack, rows)
    if targets.apart:
        place = {child: i for i, child in enumerate(batch.scopes)}
        wanted = [(place[v], (v,)) for v in targets.variables]
        return np.concatenate(contraction.margins(factors, batch.plan, wanted))
    logs = contraction.joint(factors, batch.plan, targets.variables)
    return logs.reshape(-1, *logs.shape[-2:])


def groups(stack: Stack, keep: Scope) -> Iterator[Group]:
    """Divide the members into groups that are cheap to contract, or refuse a graph too wide."""
    waiting = [np.arange(len(stack.members))]
    while waiting:
        members = waiting.pop()
        families = stack.members[members]
        unions = _unions(stack, families)
        scopes = (*unions.values(), *[(v,) for v in stack.evidence.soft], ())
        if (families == families[0]).all():
            steps = plan(scopes, keep, stack.cards)
            steps.refuse_if_large()
            yield Group(members, unions, steps)
            continue
        room = _OVERHEAD_CELLS * len(scopes) / (len(members) * stack.evidence.rows)
        if sum(size(scope, stack.cards) for scope in scopes) <= room:
            steps = plan(scopes, keep, stack.cards)
            if steps.cells <= room and steps.fits:
                yield Group(members, unions, steps)
                continue
        half = _half(families)
        waiting += [members[half], members[~half]]


def _unions(stack: Stack, families: Ints) -> dict[int, Scope]:
    used, first = np.unique(families, return_index=True)
    unions: dict[int, set[int]] = {}
    for family, child in zip(used.tolist(), (first % families.shape[1]).tolist(), strict=True):
        if family != LEFT_OUT:
            unions.setdefault(child, set()).update(stack.tables[family].scope)
    return {child: tuple(sorted(unions[child])) for child in sorted(unions)}


def _half(families: Ints) -> Bools:
    """Mark the members that have the one family which divides them most evenly."""
    varying = families[:, (families != families[0]).any(0)]
    stride = varying.max() + 2
    keys = varying + 1 + stride * np.arange(varying.shape[1])
    found, counts = np.unique(keys, return_counts=True)
    best = found[np.abs(2 * counts - len(families)).argmin()]
    return keys[:, best // stride] == best
