"""Plan how to sum out the missing cells of every row, once for a DAG.

Each missing cell gets a step of variable elimination: multiply the factors that mention the cell,
and sum over its states. Cells that share no family never meet, so a row falls into independent
parts by itself. Rows that need the same step share it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnpost.learning.missing.layout import Layout, tally
from bnpost.records.cases import Cases
from bnpost.records.domain import MISSING
from bnpost.records.graph import Dag
from bnpost.support.arrays import Bools, Codes, Floats, Ints
from bnpost.support.compiled import kernel
from bnpost.support.errors import BnpostError, listing

MAX_TERMS = 2**25  # products over all distinct steps
MAX_PROGRAM = 2**28  # integers that describe them

Program = NDArray[np.int32]


class Circuit(NamedTuple):
    """Steps that read log probabilities from one array: the tables, then each step's sums."""

    # Step s is program[at[s]:at[s + 1]]: k; k variables, the summed one first; and for each
    # factor, its place in the array and its stride for each of the k variables.
    program: Program
    at: Ints
    sums: Ints  # step s writes the slice sums[s]:sums[s + 1]
    terms: Ints  # and has the terms terms[s]:terms[s + 1]
    # How many cases have a part that ends with this step; its one sum is that part's probability.
    ends: Floats
    # The rows that have a cell to sum out; the i-th takes steps[first_step[i]:first_step[i + 1]].
    rows: Ints
    steps: Ints
    first_step: Ints
    unsettled: Bools  # for each of those rows, the families that count it and hold such a cell
    seen: Floats  # the counts of all other families

    def work(self) -> int:
        """Return a measure of the cost of one pass, in which a unit is some nanoseconds."""
        return int(len(self.program) + 4 * self.terms[-1] + 6 * len(self.seen) + 200)


class TooEntangledError(BnpostError):
    """Summing out the missing cells would not fit in memory."""


def counted_cells(cases: Cases) -> Bools:
    """Return where a row counts for a variable's own table: wherever no experiment set it."""
    return np.ones(cases.codes.shape, bool) if cases.intervened is None else ~cases.intervened


def never_seen(cases: Cases) -> list[int]:
    """Return the hidden variables, and those whose every cell is missing."""
    return [int(v) for v in np.flatnonzero((cases.codes == MISSING).all(axis=0))]


def informative_cells(cases: Cases, dag: Dag) -> Bools:
    """Return the cells that are seen or have a seen descendant. The others sum to one."""
    matters, counted = cases.codes != MISSING, counted_cells(cases)
    for child in reversed(dag.order):
        for parent in dag.parents[child]:
            matters[:, parent] |= matters[:, child] & counted[:, child]
    return matters


def plan(cases: Cases, layout: Layout, kept: Bools, room: int = MAX_TERMS) -> Circuit:
    """Plan the sum over the missing cells among `kept`, which holds the parents of all it holds."""
    latent, counted = kept & (cases.codes == MISSING), kept & counted_cells(cases)
    rows = np.flatnonzero(latent.any(axis=1))
    latent = latent[rows]
    unsettled = _holding(layout, latent) & counted[rows]
    counted[rows] &= ~unsettled
    seen = np.zeros(len(layout.alpha))
    tally(layout, cases.codes.copy(), cases.weights.copy(), counted, seen)

    first_step = np.concatenate([[0], np.cumsum(latent.sum(axis=1))])
    steps = np.empty(first_step[-1], dtype=np.int64)
    length = 32 * len(steps)
    while True:
        program = np.empty(min(length, MAX_PROGRAM), dtype=np.int32)
        done, bounds = _compile(layout, cases.codes[rows], latent, unsettled, room, program, steps)
        if done == len(rows):
            break
        if bounds[2, -1] > room or length >= MAX_PROGRAM:
            names = (cases.domain.names[v] for v in np.flatnonzero(latent[done]))
            raise TooEntangledError(
                "Summing out the missing cells would not fit in memory: too many of them depend "
                f"on each other, as in the cases that lack {listing(names)}. Use a structure with "
                "fewer parents, merge states, or leave out the columns that are mostly missing."
            )
        length *= 4
    at, sums, terms = bounds
    ends = np.bincount(steps, np.repeat(cases.weights[rows], np.diff(first_step)), len(at) - 1)
    ends = np.where(program[at[:-1]] == 1, ends, 0.0)
    program = program[: at[-1]].copy()
    return Circuit(program, at, sums, terms, ends, rows, steps, first_step, unsettled, seen)


def plan_all(cases: Cases, layout: Layout) -> Circuit:
    """Plan for every missing cell, in the little room that suits a DAG which is one of many."""
    gaps = cases.codes == MISSING
    return plan(cases, layout, np.ones_like(gaps), min(MAX_TERMS, 2**17 + 200 * int(gaps.sum())))


def _holding(layout: Layout, cells: Bools) -> Bools:
    """Return, for each row, the families that hold one of these cells."""
    return np.logical_or.reduceat(cells[:, layout.member], layout.first[:-1], axis=1)


@kernel
def _compile(
    layout: Layout,
    codes: Codes,
    latent: Bools,
    unsettled: Bools,
    room: int,
    program: Program,
    steps: Ints,
) -> tuple[int, Ints]:
    """Fill `program` and `steps`. Return the rows that fitted, and `at`, `sums` and `terms`."""
    cards, size = layout.cards, len(layout.cards)
    bounds = np.zeros((3, len(steps) + 1), dtype=np.int64)
    bounds[1, 0] = len(layout.alpha)
    known = np.full(2 * len(steps) + 1, -1, dtype=np.int64)
    # A row's factors: where each starts in the array, and its stride for each missing cell.
    places, strides = np.zeros(2 * size, np.int64), np.zeros((2 * size, size), np.int64)
    cells, scope = np.zeros(size, np.int64), np.zeros(size, np.int64)
    linked, widths = np.zeros((size, size), np.bool_), np.zeros(size)
    logs = np.log(cards)
    made = taken = 0
    for row in range(len(codes)):
        m, factors = _factors(
            layout, codes[row], latent[row], unsettled[row], cells, places, strides
        )
        _link(m, factors, strides, cells, logs, linked, widths)
        for _ in range(m):
            k = _narrowest(m, cells, logs, linked, widths, scope)
            begin = bounds[0, made]
            if begin + (k + 1) * (factors + 1) > len(program):
                return row, bounds[:, : made + 1].copy()
            end = _write(program, begin, k, scope, cells, factors, places, strides)
            sums = 1
            for i in range(k - 1, 0, -1):
                strides[factors, scope[i]] = sums
                sums = min(sums * cards[cells[scope[i]]], room + 1)
            step = _intern(program, bounds[0], made, end, known)
            if step == made:
                made += 1
                bounds[0, made] = end
                bounds[1, made] = bounds[1, step] + sums
                bounds[2, made] = bounds[2, step] + sums * cards[cells[scope[0]]]
                if bounds[2, made] > room:
                    return row, bounds[:, : made + 1].copy()
            places[factors], steps[taken] = bounds[1, step], step
            factors, taken = factors + 1, taken + 1
    return len(codes), bounds[:, : made + 1].copy()


@kernel
def _factors(
    layout: Layout,
    codes: Codes,
    latent: Bools,
    unsettled: Bools,
    cells: Ints,
    places: Ints,
    strides: Ints,
) -> tuple[int, int]:
    """List one row's missing cells, and its tables sliced at the seen ones. Count both."""
    _, start, first, member, stride, _ = layout
    m = factors = 0
    for variable in range(len(codes)):
        if latent[variable]:
            cells[m] = variable
            m += 1
    for child in range(len(codes)):
        if unsettled[child]:
            places[factors] = start[child]
            for i in range(first[child], first[child + 1]):
                if not latent[member[i]]:
                    places[factors] += stride[i] * codes[member[i]]
                    continue
                for cell in range(m):
                    if cells[cell] == member[i]:
                        strides[factors, cell] = stride[i]
            factors += 1
    return m, factors


@kernel
def _link(
    m: int, factors: int, strides: Ints, cells: Ints, logs: Floats, linked: Bools, widths: Floats
) -> None:
    """Link the cells that share a factor. A cell's width is the log size of its sums."""
    for a in range(m):
        widths[a] = 0.0
        for factor in range(factors):
            if strides[factor, a]:
                for b in range(m):
                    if b != a and strides[factor, b] and not linked[a, b]:
                        linked[a, b] = True
                        widths[a] += logs[cells[b]]


@kernel
def _narrowest(
    m: int, cells: Ints, logs: Floats, linked: Bools, widths: Floats, scope: Ints
) -> int:
    """Take the narrowest cell out of the graph. Put it and its neighbours in `scope`."""
    chosen, k = 0, 1
    for a in range(m):
        if widths[a] < widths[chosen]:
            chosen = a
    scope[0], widths[chosen] = chosen, np.inf
    for a in range(m):
        if linked[chosen, a]:
            linked[chosen, a] = linked[a, chosen] = False
            widths[a] -= logs[cells[chosen]]
            scope[k] = a
            k += 1
    for i in range(1, k):
        for j in range(1, k):
            if i != j and not linked[scope[i], scope[j]]:
                linked[scope[i], scope[j]] = True
                widths[scope[i]] += logs[cells[scope[j]]]
    return k


@kernel
def _write(
    program: Program,
    at: int,
    k: int,
    scope: Ints,
    cells: Ints,
    factors: int,
    places: Ints,
    strides: Ints,
) -> int:
    """Write the step that sums out `scope[0]`, use its factors up, and return where it ends."""
    program[at] = k
    for i in range(k):
        program[at + 1 + i] = cells[scope[i]]
    at += k + 1
    for factor in range(factors):
        if strides[factor, scope[0]]:
            program[at] = places[factor]
            for i in range(k):
                program[at + 1 + i] = strides[factor, scope[i]]
                strides[factor, scope[i]] = 0
            at += k + 1
    return at


@kernel
def _intern(program: Program, at: Ints, new: int, end: int, known: Ints) -> int:
    """Return the earlier step that equals step `new`, or else enter `new` in the hash table."""
    begin, key = at[new], 0
    for i in range(begin, end):
        key = (key * 1_000_003 + program[i]) & (2**40 - 1)
    slot = key % len(known)
    while known[slot] >= 0:
        old = known[slot]
        same = at[old + 1] - at[old] == end - begin
        for i in range(end - begin):
            same = same and program[at[old] + i] == program[begin + i]
        if same:
            return int(old)
        slot = (slot + 1) % len(known)
    known[slot] = new
    return new
