"""What is known when a question is asked, for one case or for many rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.domain import MISSING
from bnpost.inference.logs import log


@dataclass(frozen=True, eq=False)
class Evidence:
    """Findings by variable id. An axis of rows has length one where all rows agree."""

    # The state in each row.
    seen: Mapping[int, Ints] = field(default_factory=dict)
    # Log likelihoods, at most zero, with the axes (state, row). No variable is also in `seen`.
    soft: Mapping[int, Floats] = field(default_factory=dict)
    # The seen variables that were set from outside, and so lose their own tables.
    cut: frozenset[int] = frozenset()
    rows: int = 1

    def varied(self, variable: int, card: int) -> "Evidence":
        """Turn one case into a row for each state of a variable."""
        return Evidence({**self.seen, variable: np.arange(card)}, self.soft, self.cut, card)

    def part(self, rows: slice) -> "Evidence":
        """Return some of the rows."""
        return Evidence(
            {v: codes[rows] if len(codes) > 1 else codes for v, codes in self.seen.items()},
            {v: logs[:, rows] if logs.shape[1] > 1 else logs for v, logs in self.soft.items()},
            self.cut,
            len(range(self.rows)[rows]),
        )


def indicator(codes: Ints, card: int) -> Floats:
    """Return the log likelihoods (state, row) of seeing each code. MISSING rules nothing out."""
    return log(((codes == np.arange(card)[:, np.newaxis]) | (codes == MISSING)).astype(float))
