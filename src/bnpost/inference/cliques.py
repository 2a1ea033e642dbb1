"""Compiled variable elimination, member by member, for thousands of graphs that all differ.

Eliminating a variable makes a clique of it and its neighbours, with the variable as first axis.
The sum over that axis is a message to the clique of whichever neighbour goes next. The last clique,
number n, holds the variables that are kept. Scopes are rows of ids that end at the first −1.
"""

import numpy as np

from bnpost.support.arrays import Bools, Floats, Ints
from bnpost.support.compiled import inner, kernel, leaf

# A call returns after about this many cells of work, so that Ctrl-C is heard.
_BUDGET = 2**26
_MOST_AXES = 24


@kernel
def eliminate(
    cards: Ints,
    tables: tuple[Floats, Ints, Ints, Ints, Ints],
    members: Ints,
    versions: Ints,
    targets: Ints,
    apart: bool,
    work: Floats,
    index: Ints,
    out: Floats,
) -> int:
    """Add P(targets, evidence) to `out` (member, cell, row), and count the members done.

    `tables` is (values, scopes, starts, shapes, columns). Table t lies in `values` from
    `starts[t]`, with the axes (*scopes[t], *shapes[t]), and row r reads `columns[t, r]` of its
    last. A member too wide for `work` is left at zero.
    """
    n, rows = len(cards), out.shape[2]
    keep = targets[: 0 if apart else len(targets)]
    strides = np.zeros(n, np.int64)
    spent = 0
    for k in range(len(members)):
        if spent > _BUDGET:
            return k
        order, rank, cliques, places = _triangulate(cards, tables[1], members[k], keep)
        cells = places[n, 1]
        if not 0 < cells <= len(index):
            continue
        height = min(rows, len(work) // cells)
        for top in range(0, rows, height):
            tall = min(height, rows - top)
            psi = work[: cells * tall].reshape(cells, tall)
            work[: cells * tall] = 1.0
            tree = (cards, rank, cliques, places, strides, index)
            _enter(tree, psi, tables, members[k], versions[k], top)
            _collect(tree, psi, order)
            if apart:
                _distribute(tree, psi, order)
            _read(tree, psi, targets, apart, out[k], top)
        spent += cells * rows
    return len(members)


# cards, rank, cliques, places, and the scratch arrays strides and index
_Tree = tuple[Ints, Ints, Ints, Ints, Ints, Ints]


@inner
def _triangulate(
    cards: Ints, scopes: Ints, member: Ints, keep: Ints
) -> tuple[Ints, Ints, Ints, Ints]:
    """Eliminate the variable with the smallest clique, again and again.

    Returns the order, each variable's rank in it, the cliques, and where each clique's cells start
    and end. Its message follows it. The last end is zero if a clique is too wide.
    """
    n = len(cards)
    near = np.zeros((n, n), np.bool_)
    for table in member:
        for a in scopes[table]:
            for b in scopes[table]:
                if a >= 0 and b >= 0:
                    near[a, b] = True
    rank, order = np.zeros(n + 1, np.int64), np.zeros(n, np.int64)
    cliques, places = np.zeros((n + 1, _MOST_AXES + 1), np.int64), np.zeros((n + 1, 2), np.int64)
    weights = np.zeros(n, np.float64)  # zero for a variable that is absent, kept or gone
    for v in range(n):
        weights[v] = _weight(cards, near, v) if near[v, v] else 0.0
    rank[:] = n
    root = 1
    for axis, v in enumerate(keep):
        weights[v], cliques[n, axis] = 0.0, v
        root *= cards[v]
    cliques[n, len(keep)] = -1

    steps = cells = 0
    for _ in range(n):
        v = _lightest(weights)
        if v < 0:
            break
        if weights[v] > 2.0**_MOST_AXES:
            return order, rank, cliques, places
        cliques[v, 0], width, size = v, 1, 1
        for u in range(n):
            if near[v, u] and u != v:
                cliques[v, width], near[u, v] = u, False
                width, size = width + 1, size * cards[u]
        cliques[v, width], weights[v] = -1, 0.0
        for a in cliques[v, 1:width]:
            for b in cliques[v, 1:width]:
                near[a, b] = True
            if weights[a] > 0:
                weights[a] = _weight(cards, near, a)
        places[v, 0], places[v, 1] = cells, cells + size * cards[v]
        order[steps], rank[v] = v, steps
        steps, cells = steps + 1, places[v, 1] + 2 * size  # a message each way
    places[n, 0], places[n, 1] = cells, cells + root
    return order[:steps], rank, cliques, places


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
    """Find the clique that takes a factor, and put the factor's cell for each of its in `index`."""
    cards, rank, cliques, _, strides, index = tree
    home, width = len(cards), 0
    while scope[width] >= 0:
        if rank[scope[width]] < rank[home]:
            home = scope[width]
        width += 1
    stride = 1
    for axis in range(width - 1, -1, -1):
        strides[scope[axis]] = stride
        stride *= cards[scope[axis]]
    depth = 0
    while cliques[home, depth] >= 0:
        depth += 1
    index[0], size = 0, 1
    for axis in range(depth - 1, -1, -1):
        v = cliques[home, axis]
        for i in range(size * (cards[v] - 1)):
            index[size + i] = index[i] + strides[v]
        size, strides[v] = size * cards[v], 0
    return tree[3][home, 0], size


@leaf
def _enter(
    tree: _Tree,
    psi: Floats,
    tables: tuple[Floats, Ints, Ints, Ints, Ints],
    member: Ints,
    versions: Ints,
    top: int,
) -> None:
    values, scopes, starts, shapes, columns = tables
    for place in range(len(member)):
        t = member[place]
        if t >= 0:
            first, size = _locate(tree, scopes[t])
            start, stride = starts[t] + versions[place] * shapes[t, 1], shapes[t, 0] * shapes[t, 1]
            for i in range(size):
                cell = start + tree[5][i] * stride
                for r in range(psi.shape[1]):
                    psi[first + i, r] *= values[cell + columns[t, top + r]]


@leaf
def _collect(tree: _Tree, psi: Floats, order: Ints) -> None:
    cards, _, cliques, places, _, index = tree
    for v in order:
        start, up = places[v, 0], places[v, 1]
        size = (up - start) // cards[v]
        for i in range(size):
            for r in range(psi.shape[1]):
                psi[up + i, r] = psi[up + size + i, r] = 0.0
            for cell in range(start + i, up, size):
                for r in range(psi.shape[1]):
                    psi[up + i, r] += psi[cell, r]
        first, cells = _locate(tree, cliques[v, 1:])
        for i in range(cells):
            for r in range(psi.shape[1]):
                psi[first + i, r] *= psi[up + index[i], r]


@leaf
def _distribute(tree: _Tree, psi: Floats, order: Ints) -> None:
    """Turn each clique into the joint of its variables and all the evidence."""
    cards, _, cliques, places, _, index = tree
    for step in range(len(order) - 1, -1, -1):
        v = order[step]
        start, up = places[v, 0], places[v, 1]
        size = (up - start) // cards[v]
        first, cells = _locate(tree, cliques[v, 1:])
        for i in range(cells):
            for r in range(psi.shape[1]):
                psi[up + size + index[i], r] += psi[first + i, r]
        for i in range(size):
            for r in range(psi.shape[1]):
                sent = psi[up + i, r]
                psi[up + i, r] = psi[up + size + i, r] / sent if sent > 0 else 0.0
            for cell in range(start + i, up, size):
                for r in range(psi.shape[1]):
                    psi[cell, r] *= psi[up + i, r]


@leaf
def _read(tree: _Tree, psi: Floats, targets: Ints, apart: bool, out: Floats, top: int) -> None:
    cards, places = tree[0], tree[3]
    line = 0
    for place in range(len(targets) if apart else 1):
        home = targets[place] if apart else len(cards)
        states = cards[home] if apart else len(out)
        size = (places[home, 1] - places[home, 0]) // states
        for state in range(states):
            start = places[home, 0] + state * size
            for cell in range(start, start + size):
                for r in range(psi.shape[1]):
                    out[line + state, top + r] += psi[cell, r]
        line += states
