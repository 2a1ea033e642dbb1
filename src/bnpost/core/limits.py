"""The sizes past which work is refused. `docs/limits.md` lists them for users."""

import math
from collections.abc import Sequence

from bnpost.core.domain import Domain
from bnpost.core.errors import BnpostError

MAX_TABLE_CELLS = 2**24
MAX_PARENTS = 29


def table_shape(domain: Domain, child: int, parents: Sequence[int]) -> tuple[int, ...]:
    """Return the shape of a family's table, or refuse one too large to hold."""
    shape = tuple(domain.cards[v] for v in (*parents, child))
    if (cells := math.prod(shape)) > MAX_TABLE_CELLS or len(parents) > MAX_PARENTS:
        raise BnpostError(
            f"The table of {domain.names[child]!r} given its {len(parents)} parents would have "
            f"{cells:,} cells; the limit is {MAX_TABLE_CELLS:,} cells and {MAX_PARENTS} parents. "
            "Give it fewer parents (Constraints(max_parents=...)) or merge states."
        )
    return shape
