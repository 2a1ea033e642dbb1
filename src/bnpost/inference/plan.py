"""The order of variable elimination, and its size, found before any memory is taken.

The order is greedy by weighted min-fill (Koller and Friedman, 2009, section 9.4.3), and factors
are multiplied bucket by bucket (Dechter, 1999).
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from bnpost.core.errors import BnpostError

Scope = tuple[int, ...]

BATCH_CELLS = 2**22  # what one batch of members and rows aims to hold
MAX_STEP_CELLS = 2**25
MAX_TOTAL_CELLS = 2**28
WAY_OUT = (
    "query(..., method='weighting') estimates an answer by likelihood weighting and gives its "
    "Monte Carlo error. If the structure is learned, StructurePrior(sparse=True) or "
    "Constraints(max_parents=...) gives sparser graphs."
)


class TooLargeError(BnpostError):
    """Exact elimination would not fit in memory."""


@dataclass(frozen=True)
class Plan:
    """Pairwise products. The operands are the factors, then each step's result in turn."""

    steps: tuple[tuple[int, int, Scope], ...]  # two operands, and the variables left unsummed
    widest: int  # the cells of the largest product
    cells: int  # the cells of all factors and products

    def refuse_if_large(self) -> None:
        """Refuse a plan that is past the limits, with its size and the way out."""
        if self.widest > MAX_STEP_CELLS or self.cells > MAX_TOTAL_CELLS:
            raise TooLargeError(
                f"Exact elimination would need a table of {_count(self.widest)} cells, and "
                f"{_count(self.cells)} cells in all; the limits are {MAX_STEP_CELLS:,} and "
                f"{MAX_TOTAL_CELLS:,}. {WAY_OUT}"
            )


def _count(cells: int) -> str:
    return f"{cells:,}" if cells < 10**15 else f"about 10^{math.log10(cells):.0f}"


def size(scope: Iterable[int], cards: Sequence[int]) -> int:
    """Count a table's cells. A lone state counts as two, which bounds the number of axes."""
    return math.prod([max(cards[v], 2) for v in scope])


@lru_cache(maxsize=64)
def plan(scopes: tuple[Scope, ...], keep: Scope, cards: tuple[int, ...]) -> Plan:
    """Plan the product of factors, summed over all variables but `keep`."""
    operands = list(scopes)
    uses = Counter(v for scope in (*scopes, keep) for v in scope)
    sizes = [size(scope, cards) for scope in scopes]
    steps = []
    for left, right in _bucket_pairs(scopes, keep, cards):
        for v in operands[left]:
            uses[v] -= v in operands[right]
        both = {*operands[left], *operands[right]}
        operands.append(tuple(sorted([v for v in both if uses[v] > 1])))
        sizes.append(size(both, cards))
        steps.append((left, right, operands[-1]))
    return Plan(tuple(steps), max(sizes), sum(sizes))


def _bucket_pairs(
    scopes: Sequence[Scope], keep: Scope, cards: Sequence[int]
) -> list[tuple[int, int]]:
    """Return the pairs that bucket elimination multiplies, small factors first."""
    order = elimination_order(scopes, keep, cards)
    place = {v: i for i, v in enumerate(order)}
    operands = [set(scope) for scope in scopes]
    buckets: list[list[int]] = [[] for _ in range(len(order) + 1)]

    def put(operand: int) -> None:
        last = len(order)
        buckets[min((place.get(v, last) for v in operands[operand]), default=last)].append(operand)

    for operand in range(len(scopes)):
        put(operand)
    pairs = []
    for i, bucket in enumerate(buckets):
        product, *others = sorted(bucket, key=lambda operand: size(operands[operand], cards))
        for other in others:
            pairs.append((product, other))
            operands.append(operands[product] | operands[other])
            product = len(operands) - 1
        if i < len(order):
            operands[product].discard(order[i])
            put(product)
    return pairs


def elimination_order(scopes: Sequence[Scope], keep: Scope, cards: Sequence[int]) -> list[int]:
    """Order the variables so that each in turn joins the fewest and smallest new pairs."""
    near: dict[int, set[int]] = defaultdict(set)
    for scope in scopes:
        for v in scope:
            near[v].update(u for u in scope if u != v)

    def cost(v: int) -> tuple[float, int, int]:
        cells = size(near[v], cards)
        if cells > MAX_STEP_CELLS:  # too large in any case, and slow to count
            return math.inf, cells, v
        fill = sum(cards[a] * cards[b] for a in near[v] for b in near[v] - near[a] if a < b)
        return fill, cells, v

    costs = {v: cost(v) for v in near if v not in keep}
    queue = sorted(costs.values())
    order = []
    while costs:
        entry = heapq.heappop(queue)
        if costs.get(v := entry[-1]) != entry:
            continue
        del costs[v]
        order.append(v)
        for u in near[v]:
            near[u] |= near[v]
            near[u] -= {u, v}
        for u in near[v] & costs.keys():
            costs[u] = cost(u)
            heapq.heappush(queue, costs[u])
    return order
