"""Put a stack of networks through the contraction in batches of bounded size.

Members with different graphs share a batch when each variable's table is broadcast to the union
of its parents among them. Where that is too wide, each graph has its own. Planning one takes
milliseconds, so a crowd of graphs goes to compiled code instead.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.inference import contraction
from bnpost.inference.contraction import Factor
from bnpost.inference.plan import BATCH_CELLS, WAY_OUT, Plan, Scope, TooLargeError, plan, size
from bnpost.inference.relevance import LEFT_OUT, classes, places
from bnpost.inference.stack import Stack
from bnpost.inference.targets import Targets

# Up to this many cells of work in all, a union is quicker than loading compiled code.
_UNION_CELLS = 2**25
_FEW_GRAPHS = 32
MAX_CROWD_CELLS = 2**33

Batches = Iterator[tuple[Ints, slice, Floats]]


class Group(NamedTuple):
    """Members that are contracted together."""

    members: Ints
    scopes: dict[int, Scope]  # by variable whose table is needed: its unseen axes in any member
    plan: Plan

    def factors(self, stack: Stack, rows: slice) -> list[Factor]:
        """Return the needed tables, then the soft findings, then a factor of one."""
        tables = [stack.factor(v, scope, self.members, rows) for v, scope in self.scopes.items()]
        soft = [
            Factor((v,), logs[:, np.newaxis, rows if logs.shape[1] > 1 else slice(None)])
            for v, logs in stack.evidence.soft.items()
        ]
        return [*tables, *soft, Factor((), np.zeros((1, 1)))]


def evaluate(stack: Stack, targets: Targets, share: float = 1.0) -> Batches:
    """Yield members, rows and their log P(targets, evidence), with the axes (cell, member, row).

    The stack holds this `share` of the members that a question needs.
    """
    everyone, rows = np.arange(len(stack.members)), slice(0, stack.evidence.rows)
    graphs = len(classes(stack.members)[0])
    if graphs > 1 and (union := _union(stack, targets.kept)):
        yield from _batches(stack, union, rows, targets)
        return
    left = [(everyone, rows)]
    if graphs > _FEW_GRAPHS:
        from bnpost.inference.crowd import Crowd

        crowd = Crowd(stack, targets)
        _refuse_if_large(stack, crowd.sizes(), targets.kept, share)
        left = yield from crowd.evaluate()
    for members, rows in left:
        for _, where in places(classes(stack.members[members])[1]):
            yield from _batches(stack, alike(stack, members[where], targets.kept), rows, targets)


def alike(stack: Stack, members: Ints, keep: Scope) -> Group:
    """Plan for members that have the same graph, or refuse one that is too wide."""
    scopes = _scopes(stack, stack.members[members[:1]])
    steps = plan(_operands(stack, scopes), keep, stack.cards)
    steps.refuse_if_large()
    return Group(members, scopes, steps)


def _refuse_if_large(stack: Stack, sizes: Ints, keep: Scope, share: float) -> None:
    """Refuse a crowd at once, and not after the members that fit have taken many minutes."""
    if sizes.max() > BATCH_CELLS:
        alike(stack, np.array([sizes.argmax()]), keep)
    if (total := round(sizes.sum() / share)) > MAX_CROWD_CELLS:
        raise TooLargeError(
            f"Exact elimination in {round(len(sizes) / share):,} different networks would work "
            f"through some {total:,} cells; the limit is {MAX_CROWD_CELLS:,}. {WAY_OUT}"
        )


def _union(stack: Stack, keep: Scope) -> Group | None:
    """Plan for all the members together, if that is cheap."""
    scopes = _scopes(stack, stack.members)
    room = _UNION_CELLS / (len(stack.members) * stack.evidence.rows)
    if sum(size(scope, stack.cards) for scope in scopes.values()) > room:
        return None
    steps = plan(_operands(stack, scopes), keep, stack.cards)
    return Group(np.arange(len(stack.members)), scopes, steps) if steps.cells <= room else None


def _scopes(stack: Stack, families: Ints) -> dict[int, Scope]:
    used, first = np.unique(families, return_index=True)
    unions: dict[int, set[int]] = {}
    for family, child in zip(used.tolist(), (first % families.shape[1]).tolist(), strict=True):
        if family != LEFT_OUT:
            unions.setdefault(child, set()).update(stack.tables[family].scope)
    return {child: tuple(sorted(unions[child])) for child in sorted(unions)}


def _operands(stack: Stack, scopes: dict[int, Scope]) -> tuple[Scope, ...]:
    """Return the scopes of what `Group.factors` gives."""
    return *scopes.values(), *[(v,) for v in stack.evidence.soft], ()


def _batches(stack: Stack, group: Group, rows: slice, targets: Targets) -> Batches:
    room = max(BATCH_CELLS // group.plan.cells, 1)
    height = min(rows.stop - rows.start, room)
    width = room // height
    for first in range(0, len(group.members), width):
        batch = group._replace(members=group.members[first : first + width])
        for top in range(rows.start, rows.stop, height):
            some = slice(top, min(top + height, rows.stop))
            logs = _contract(stack, batch, some, targets)
            shape = (len(logs), len(batch.members), some.stop - top)
            yield batch.members, some, np.broadcast_to(logs, shape)


def _contract(stack: Stack, batch: Group, rows: slice, targets: Targets) -> Floats:
    factors = batch.factors(stack, rows)
    if targets.apart:
        place = {child: i for i, child in enumerate(batch.scopes)}
        wanted = [(place[v], (v,)) for v in targets.variables]
        return np.concatenate(contraction.margins(factors, batch.plan, wanted))
    logs = contraction.joint(factors, batch.plan, targets.variables)
    return logs.reshape(-1, *logs.shape[-2:])
