"""Compiled variable elimination, member by member, for thousands of graphs that all differ.

A second elimination pays here: on a learned posterior it is some 50 times as fast as planning each
graph for `contraction`. It has its own order, min-weight, which needs no sets.

Eliminating a variable makes a clique of it and its neighbours, with the variable as first axis.
The sum over that axis is a message to the clique of whichever neighbour goes next. The last clique,
number n, holds the variables that are kept. Scopes are rows of ids that end at the first −1.
"""

import numpy as np

from bnpost.core.arrays import Bools, Floats, Ints
from bnpost.core.compiled import kernel, leaf

# A call returns after about this many cells of work, so that Ctrl-C is heard.
_BUDGET = 2**26
_MOST_AXES = 24

# values, scopes, starts, shapes, columns. Table t lies in `values` from `starts[t]`, with the axes
# (*scopes[t], *shapes[t]): the last two are version and column. Row r reads `columns[r, t]`.
_Tables = tuple[Floats, Ints, Ints, Ints, Ints]
# cards, the row's known states, each variable's rank in the order, its clique, where that starts
# and ends in the workspace, and two scratch arrays
_Tree = tuple[Ints, Ints, Ints, Ints, Ints, Ints, Ints]


@kernel
def eliminate(
    cards: Ints,
    tables: _Tables,
    known: Ints,
    members: Ints,
    versions: Ints,
    targets: Ints,
    apart: bool,
    work: Floats,
    index: Ints,
    out: Floats,
    sizes: Ints,
) -> int:
    """Add P(targets, evidence) to `out` (member, row, cell), and count the members done.

    `known` (row, variable) has the one state that a row allows, or −1: such a variable joins no
    clique. A member too wide for `work` is left at zero. `sizes` gets the cells that each
    member needs, or at least needs; with an empty `work`, nothing else is done.
    """
    n = len(cards)
    keep = targets[: 0 if apart else len(targets)]
    near, weights = np.zeros((n, n), np.bool_), np.zeros(n, np.float64)
    order, rank, strides = np.zeros(n, np.int64), np.zeros(n + 1, np.int64), np.zeros(n, np.int64)
    cliques, places = np.zeros((n + 1, _MOST_AXES + 1), np.int64), np.zeros((n + 1, 2), np.int64)
    spent = 0
    for k in range(len(members)):
        if spent > _BUDGET:
            return k
        for r in range(len(known)):
            tree = (cards, known[r], rank, cliques, places, strides, index)
            _moralise(tables[1], members[k], known[r], near)
            steps = _triangulate(tree, near, weights, keep, order)
            sizes[k] = places[n, 1] if steps >= 0 else 2**_MOST_AXES
            if steps < 0 or sizes[k] > len(work):
                break
            work[: places[n, 1]] = 1.0
            _enter(tree, work, tables, members[k], versions[k], r)
            _collect(tree, work, order[:steps])
            if apart:
                _distribute(tree, work, order[:steps])
            _read(tree, work, targets, apart, out[k, r])
            spent += places[n, 1] + n * n
    return len(members)


@leaf
def _moralise(scopes: Ints, member: Ints, known: Ints, near: Bools) -> None:
    for a in range(len(near)):
        for b in range(len(near)):
            near[a, b] = False
    for table in member:
        for i in range(scopes.shape[1]):
            a = scopes[table, i]
            if a < 0:
                break
            if known[a] < 0:
                for j in range(i + 1):
                    b = scopes[table, j]
                    near[a, b] = near[b, a] = known[b] < 0


@leaf
def _triangulate(tree: _Tree, near: Bools, weights: Floats, keep: Ints, order: Ints) -> int:
    """Eliminate the variable with the smallest clique each time. Count them, or give −1."""
    cards, _, rank, cliques, places, _, _ = tree
    n = len(cards)
    for v in range(n):  # the weight of a variable that is absent, kept or gone is zero
        weights[v], rank[v] = _weight(cards, near, v) if near[v, v] else 0.0, n
    rank[n], cliques[n, len(keep)], root = n, -1, 1
    for axis in range(len(keep)):
        weights[keep[axis]], cliques[n, axis] = 0.0, keep[axis]
        root *= cards[keep[axis]]

    steps = cells = 0
    for _ in range(n):
        v = _lightest(weights)
        if v < 0:
            break
        if weights[v] > 2.0**_MOST_AXES:
            return -1
        cliques[v, 0], width, size = v, 1, 1
        for u in range(n):
            if near[v, u] and u != v:
                cliques[v, width], near[u, v] = u, False
                width, size = width + 1, size * cards[u]
        cliques[v, width], weights[v] = -1, 0.0
        for i in range(1, width):
            u = cliques[v, i]
            for j in range(1, width):
                near[u, cliques[v, j]] = True
            if weights[u] > 0:
                weights[u] = _weight(cards, near, u)
        places[v, 0], places[v, 1] = cells, cells + size * cards[v]
        order[steps], rank[v] = v, steps
        steps, cells = steps + 1, places[v, 1] + 2 * size  # a message each way follows the clique
    places[n, 0], places[n, 1] = cells, cells + root
    return steps


@leaf
def _weight(cards: Ints, near: Bools, v: int) -> float:
    weight = 1.0
    for u in range(len(cards)):
        if near[v, u]:
            weight *= max(cards[u], 2)
    return weight


@leaf
def _lightest(weights: Floats) -> int:
    best = -1
    for v in range(len(weights)):
        if weights[v] > 0 and (best < 0 or weights[v] < weights[best]):
            best = v
    return best


@leaf
def _locate(tree: _Tree, scope: Ints) -> tuple[int, int]:
    """Return the start and size of the clique that takes a factor, and fill `index`.

    That is, for each cell of the clique, the factor's cell.
    """
    cards, known, rank, cliques, places, strides, index = tree
    home, width = len(cards), 0
    while scope[width] >= 0:
        if rank[scope[width]] < rank[home]:
            home = scope[width]
        width += 1
    index[0], stride = 0, 1
    for axis in range(width - 1, -1, -1):
        v = scope[axis]
        if known[v] < 0:
            strides[v] = stride
        else:
            index[0] += known[v] * stride
        stride *= cards[v]
    depth, size = 0, 1
    while cliques[home, depth] >= 0:
        depth += 1
    for axis in range(depth - 1, -1, -1):
        v = cliques[home, axis]
        stride = strides[v]
        for i in range(size * (cards[v] - 1)):
            index[size + i] = index[i] + stride
        size, strides[v] = size * cards[v], 0
    return places[home, 0], size


@leaf
def _enter(
    tree: _Tree, work: Floats, tables: _Tables, member: Ints, versions: Ints, row: int
) -> None:
    values, scopes, starts, shapes, columns = tables
    index = tree[-1]
    for place in range(len(member)):
        t = member[place]
        if t >= 0:
            first, size = _locate(tree, scopes[t])
            start = starts[t] + versions[place] * shapes[t, 1] + columns[row, t]
            stride = shapes[t, 0] * shapes[t, 1]
            for i in range(size):
                work[first + i] *= values[start + index[i] * stride]


@leaf
def _collect(tree: _Tree, work: Floats, order: Ints) -> None:
    cards, _, _, cliques, places, _, index = tree
    for v in order:
        start, up = places[v, 0], places[v, 1]
        size = (up - start) // cards[v]
        for i in range(size):
            total = 0.0
            for state in range(cards[v]):
                total += work[start + state * size + i]
            work[up + i], work[up + size + i] = total, 0.0
        first, cells = _locate(tree, cliques[v, 1:])
        for i in range(cells):
            work[first + i] *= work[up + index[i]]


@leaf
def _distribute(tree: _Tree, work: Floats, order: Ints) -> None:
    """Turn each clique into the joint of its variables and all the evidence."""
    cards, _, _, cliques, places, _, index = tree
    for step in range(len(order) - 1, -1, -1):
        v = order[step]
        start, up = places[v, 0], places[v, 1]
        size = (up - start) // cards[v]
        first, cells = _locate(tree, cliques[v, 1:])
        for i in range(cells):
            work[up + size + index[i]] += work[first + i]
        for i in range(size):
            ratio = work[up + size + i] / work[up + i] if work[up + i] > 0 else 0.0
            for state in range(cards[v]):
                work[start + state * size + i] *= ratio


@leaf
def _read(tree: _Tree, work: Floats, targets: Ints, apart: bool, out: Floats) -> None:
    cards, known, _, _, places, _, _ = tree
    root = places[len(cards), 0]
    if not apart:
        for cell in range(len(out)):
            out[cell] = work[root + cell]
        return
    line = 0
    for v in targets:
        if known[v] >= 0:
            out[line + known[v]] = work[root]
        else:
            size = (places[v, 1] - places[v, 0]) // cards[v]
            for state in range(cards[v]):
                for i in range(size):
                    out[line + state] += work[places[v, 0] + state * size + i]
        line += cards[v]
