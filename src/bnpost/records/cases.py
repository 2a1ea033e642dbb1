"""A table of cases, as integers."""

from dataclasses import dataclass

import numpy as np

from bnpost.records.domain import MISSING, Domain, State
from bnpost.support.arrays import Bools, Codes, Floats, frozen


@dataclass(frozen=True, eq=False)
class Cases:
    """A table of cases, ready to learn from. Make one with `read_cases`."""

    domain: Domain
    # Distinct rows in a canonical order, C-contiguous; a column per id; MISSING where not seen.
    codes: Codes
    # How often each row occurred, above zero. Fractions are allowed in complete cases only.
    weights: Floats
    # True where an experiment set the cell; None if none did.
    intervened: Bools | None = None
    # Ids of the variables that are never seen.
    hidden: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for array in (self.codes, self.weights, self.intervened):
            if array is not None:
                frozen(array)

    @property
    def states(self) -> dict[str, list[State]]:
        """Each variable's states."""
        return self.domain.states()

    @property
    def n(self) -> float:
        """The number of cases: an int, unless the counts are fractions."""
        total = float(self.weights.sum())
        return int(total) if total.is_integer() else total

    @property
    def complete(self) -> bool:
        """Whether every cell of every case is seen."""
        return not self.hidden and bool(np.min(self.codes, initial=0) != MISSING)
