"""Redraw the parents of a block of variables together, given the rest of the graph.

A parent set matters for cycles only through the block's variables that it holds or descends
from, its mask. Summing each variable's sets by mask leaves a small problem, which a pass over the
block's subsets solves for graphs weighted by their number of orders. A Metropolis step divides
that number out, so the target is the posterior over DAGs. One move can reverse many edges.

Weights span thousands of orders of magnitude, so each is a float times a power of two.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.compiled import kernel, leaf
from bnpost.dags.candidates import Sets

_LARGEST = 11
_PROPOSALS = 4
_NEGLIGIBLE = 50  # powers of two below a set that is always possible
_ZERO = -(2**55)
_HALVES = np.append(0.5 ** np.arange(1000), 0.0)


class Weights(NamedTuple):
    """Numbers `scale * 2 ** power`."""

    scale: Floats
    power: Ints


class Room(NamedTuple):
    """What one move works in."""

    block: Ints
    masks: Ints  # by variable; the last entry, for the padding −1, stays 0
    stack: Ints
    set_masks: Ints
    sums: Weights  # [place in the block, subset]: the weight of the sets whose mask lies within
    orders: Weights  # [0, subset]: the weight of all ways to order it and give it parents
    drawn: Ints
    extensions: Floats


@leaf
def _times(scale: float, power: int) -> float:
    """Return scale * 2 ** power, for a power that is not above zero."""
    return float(scale * _HALVES[np.uint64(min(-power, 1000))])


@leaf
def _add(weights: Weights, line: int, at: int, scale: float, power: int) -> None:
    held = weights.power[line, at]
    top = max(held, power)
    weights.scale[line, at] = _times(weights.scale[line, at], held - top) + _times(
        scale, power - top
    )
    weights.power[line, at] = top


@leaf
def _choose_block(room: Room, ties: Floats, rng: np.random.Generator) -> int:
    """Grow a block along `ties`, which are cumulative. The present graph has no say in it."""
    variables = len(ties)
    for v in range(variables):
        room.masks[v] = -1
    wanted, size = min(variables, 2 + int(rng.random() * (_LARGEST - 1))), 0
    v = int(rng.random() * variables)
    for _ in range(8 * wanted):
        if room.masks[v] < 0:
            room.block[size], room.masks[v] = v, 1 << size
            size += 1
            if size == wanted:
                break
        source = room.block[size - 1 if rng.random() < 0.4 else int(rng.random() * size)]
        mark, v, high = rng.random(), 0, variables - 1
        while v < high:
            middle = (v + high) // 2
            v, high = (middle + 1, high) if ties[source, middle] <= mark else (v, middle)
    return size


@leaf
def _spread_masks(sets: Sets, choice: Ints, room: Room) -> None:
    """Give each variable outside the block the union of its parents' masks."""
    masks, stack = room.masks, room.stack
    for first in range(len(choice)):
        stack[0], depth = first, int(masks[first] < 0)
        while depth:
            v, mask, k = stack[depth - 1], 0, 0
            while mask >= 0 and sets.parents[choice[v], k] >= 0:
                stack[depth] = sets.parents[choice[v], k]
                mask |= masks[stack[depth]]
                k += 1
            masks[v] = mask
            depth += 1 if mask < 0 else -1


@leaf
def _sum_sets(sets: Sets, weights: Weights, room: Room, size: int, line: int) -> int:
    """Fill one line of `room.sums`, and return how many sets that took."""
    v, sums, own = room.block[line], room.sums, 1 << line
    for subset in range(1 << size):
        sums.scale[line, subset], sums.power[line, subset] = 0.0, _ZERO
    index = sets.start[v]
    while index < sets.start[v + 1] and weights.power[0, index] > sums.power[line, 0] - _NEGLIGIBLE:
        mask = k = 0
        while sets.parents[index, k] >= 0:
            mask |= room.masks[sets.parents[index, k]]
            k += 1
        room.set_masks[index] = mask
        if not mask & own:
            _add(sums, line, mask, weights.scale[0, index], weights.power[0, index])
        index += 1
    for place in range(size):
        bit = 1 << place
        if bit != own:
            others = subset = ((1 << size) - 1) & ~(own | bit)
            while True:
                _add(sums, line, subset | bit, sums.scale[line, subset], sums.power[line, subset])
                if not subset:
                    break
                subset = (subset - 1) & others
    return int(index - sets.start[v])


@leaf
def _sum_orders(room: Room, size: int) -> None:
    sums, orders = room.sums, room.orders
    for subset in range(1 << size):
        orders.scale[0, subset], orders.power[0, subset] = 0.0, _ZERO
    orders.scale[0, 0], orders.power[0, 0] = 1.0, 0
    for subset in range(1 << size):
        if orders.scale[0, subset]:
            for line in range(size):
                if not subset >> line & 1:
                    scale = orders.scale[0, subset] * sums.scale[line, subset]
                    power = orders.power[0, subset] + sums.power[line, subset]
                    _add(orders, 0, subset | 1 << line, scale, power)


@leaf
def _draw(sets: Sets, weights: Weights, room: Room, size: int, rng: np.random.Generator) -> None:
    """Draw an order from its end, and for each variable a set that fits it."""
    sums, orders, subset = room.sums, room.orders, (1 << size) - 1
    while subset:
        mark, last = rng.random() * orders.scale[0, subset], 0
        for line in range(size):
            rest = subset ^ 1 << line
            scale = orders.scale[0, rest] * sums.scale[line, rest] if rest < subset else 0.0
            if scale and mark >= 0:
                power = orders.power[0, rest] + sums.power[line, rest] - orders.power[0, subset]
                mark, last = mark - _times(scale, power), line
        subset ^= 1 << last
        # The margin keeps rounding from carrying the mark past the last set that was summed.
        mark = rng.random() * sums.scale[last, subset] * (1 - 1e-9)
        index = sets.start[room.block[last]] - 1
        while mark >= 0:
            index += 1
            if not room.set_masks[index] & ~subset:
                power = weights.power[0, index] - sums.power[last, subset]
                mark -= _times(weights.scale[0, index], power)
        room.drawn[last] = index


@leaf
def _count_orders(sets: Sets, room: Room, size: int) -> float:
    """Count the orders of the block that agree with the sets in `room.drawn`."""
    needs, counts = room.stack, room.extensions
    for line in range(size):
        needs[line] = 0
        for k in range(sets.parents.shape[1]):
            needs[line] |= room.masks[sets.parents[room.drawn[line], k]]
    for subset in range(1 << size):
        counts[subset] = subset == 0
    for subset in range(1 << size):
        if counts[subset]:
            for line in range(size):
                if not (needs[line] & ~subset or subset >> line & 1):
                    counts[subset | 1 << line] += counts[subset]
    return float(counts[(1 << size) - 1])


@leaf
def _move(
    sets: Sets, weights: Weights, choice: Ints, ties: Floats, room: Room, rng: np.random.Generator
) -> int:
    """Redraw one block, and return a measure of the work done."""
    size = _choose_block(room, ties, rng)
    _spread_masks(sets, choice, room)
    work = 4 * len(choice) + (size * size << size) // 8
    for line in range(size):
        work += _sum_sets(sets, weights, room, size, line)
        room.drawn[line] = choice[room.block[line]]
    _sum_orders(room, size)
    present = _count_orders(sets, room, size)
    for _ in range(_PROPOSALS):
        _draw(sets, weights, room, size, rng)
        proposed = _count_orders(sets, room, size)
        if rng.random() * proposed < present:
            present = proposed
            for line in range(size):
                choice[room.block[line]] = room.drawn[line]
    return work


@kernel
def run(
    sets: Sets,
    start: Ints,
    ties: Floats,
    heat: float,
    draws: int,
    moves: int,
    rng: np.random.Generator,
) -> tuple[Ints, Floats, int]:
    """Keep a graph after every `moves` moves, under the posterior to the power 1 / `heat`.

    Return the graphs, the share of the time that each set was in use, and the work done.
    """
    size, count = len(start), len(sets.scores)
    weights = Weights(np.zeros((1, count)), np.zeros((1, count), np.int64))
    for v in range(size):
        for index in range(sets.start[v], sets.start[v + 1]):
            bits = (sets.scores[index] - sets.scores[sets.start[v]]) / (heat * math.log(2))
            weights.power[0, index] = math.floor(bits)
            weights.scale[0, index] = 2.0 ** (bits - math.floor(bits))
    shape = (_LARGEST, 1 << min(_LARGEST, size))
    room = Room(
        np.zeros(_LARGEST, np.int64),
        np.zeros(size + 1, np.int64),
        np.zeros(size + 1, np.int64),
        np.zeros(count, np.int64),
        Weights(np.zeros(shape), np.zeros(shape, np.int64)),
        Weights(np.zeros((1, shape[1])), np.zeros((1, shape[1]), np.int64)),
        np.zeros(_LARGEST, np.int64),
        np.zeros(shape[1]),
    )
    choice, kept, shares = start.copy(), np.zeros((draws, size), np.int64), np.zeros(count)
    work = 0
    for draw in range(draws):
        for _ in range(moves):
            work += _move(sets, weights, choice, ties, room, rng)
            for v in range(size):
                shares[choice[v]] += 1 / (draws * moves)
        for v in range(size):
            kept[draw, v] = choice[v]
    return kept, shares, work
