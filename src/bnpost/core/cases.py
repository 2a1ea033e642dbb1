"""A table of cases, as integers."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bnpost.core.arrays import Bools, Codes, Floats, Ints, frozen
from bnpost.core.domain import MISSING, Domain, State
from bnpost.core.reading import Reading


@dataclass(frozen=True, eq=False, repr=False)
class Cases:
    """A table of cases, ready to learn from. Make one with `read_cases`.

    Attributes
    ----------
    states : dict of str to list
        Each variable's states.
    n : int or float
        The number of cases.
    notes : list of str
        What was binned, merged, left out or guessed while reading.
    """

    domain: Domain
    # Distinct rows in a canonical order, C-contiguous; a column per id; MISSING where not seen.
    codes: Codes
    # How often each row occurred, above zero. Fractions are allowed in complete cases only.
    weights: Floats
    # True where an experiment set the cell; None if none did.
    intervened: Bools | None = None
    # Ids of the variables that are never seen.
    hidden: tuple[int, ...] = ()
    remarks: tuple[str, ...] = ()
    reading: Reading = field(default_factory=Reading)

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
    def notes(self) -> list[str]:
        """What was binned, merged, left out or guessed while reading."""
        return list(self.remarks)

    @property
    def complete(self) -> bool:
        """Whether every cell of every case is seen."""
        return not self.hidden and bool(np.min(self.codes, initial=0) != MISSING)

    def summary(self) -> pd.DataFrame:
        """Say what became of each column.

        Returns
        -------
        DataFrame
            A row per column, by name. `kind` is "states", "binned", "hidden", "left out", "counts"
            or "interventions". `states` is their number, `missing` the number of cases with a
            blank cell, and `detail` lists the states or says why the column was left out.
        """
        rows = {self.domain.names[i]: self._describe(i) for i in self.domain.declared}
        for kind in ("counts", "interventions"):
            if (name := getattr(self.reading, kind)) is not None:
                rows[name] = (kind, None, None, "")
        for name, why in self.reading.left_out:
            rows.setdefault(name, ("left out", None, None, why))
        index = pd.Index(list(rows), name="column")
        columns = ["kind", "states", "missing", "detail"]
        return pd.DataFrame(list(rows.values()), index, columns).convert_dtypes()

    def _describe(self, i: int) -> tuple[str, int | None, float | None, str]:
        variable = self.domain.variables[i]
        kind = "hidden" if i in self.hidden else "binned" if variable.bins else "states"
        missing = float(self.weights[self.codes[:, i] == variable.blank].sum())
        shown = ", ".join(map(str, variable.states[:12])) + ", …" * (len(variable.states) > 12)
        return kind, len(variable.states), missing, shown

    def __repr__(self) -> str:
        gaps = "" if self.complete else ", incomplete"
        n, size = self.n, len(self.domain)
        return f"Cases({n:,} case{'s' * (n != 1)} of {size:,} variable{'s' * (size != 1)}{gaps})"


@dataclass(frozen=True, eq=False)
class Rows:
    """A table as integers, in its own order: what `predict` and its kin answer row by row."""

    codes: Codes  # a column per id; MISSING for a blank cell or an absent column
    frame: pd.DataFrame  # as read
    weights: Floats
    intervened: Bools | None = None

    @property
    def index(self) -> pd.Index:
        """The rows' labels."""
        return self.frame.index


def distinct(
    domain: Domain, codes: Codes, weights: Floats | None = None, intervened: Bools | None = None
) -> Cases:
    """Gather equal rows, drop those of weight zero, and sort the rest."""
    if weights is not None and not weights.all():
        kept = weights > 0
        codes, weights = codes[kept], weights[kept]
        intervened = None if intervened is None else intervened[kept]
    if intervened is not None and not intervened.any():
        intervened = None
    digits: list[tuple[NDArray[np.int16 | np.bool_], int]]
    digits = [(column, card + 1) for column, card in zip(codes.T, domain.cards, strict=True)]
    if intervened is not None:
        digits += [(column, 2) for column in intervened.T if column.any()]
    ranks = _ranks(digits, len(codes))
    examples = np.empty(ranks.max(initial=-1) + 1, dtype=np.int64)
    examples[ranks] = np.arange(len(ranks))
    if weights is not None and (weights % 1).any():
        order = np.argsort(weights)  # so that rounding does not depend on the order of the rows
        ranks, weights = ranks[order], weights[order]
    return Cases(
        domain,
        np.ascontiguousarray(codes, dtype=np.int16).take(examples, axis=0),
        np.bincount(ranks, weights).astype(np.float64),
        None if intervened is None else np.ascontiguousarray(intervened[examples]),
    )


def _ranks(digits: list[tuple[NDArray[np.int16 | np.bool_], int]], size: int) -> Ints:
    """Rank rows in dictionary order, given each column and how many values it can take."""
    keys, span = np.zeros(size, dtype=np.int64), 1
    for column, base in digits:
        if span * base >= 2**62:
            seen, keys = np.unique(keys, return_inverse=True)
            if (span := len(seen)) == size:
                return keys
        keys *= base
        keys += column
        span *= base
    return np.unique(keys, return_inverse=True)[1]


def joined(first: Cases, second: Cases) -> Cases:
    """Pool two batches that have the same domain."""
    both = (first, second)
    marks = None
    if first.intervened is not None or second.intervened is not None:
        marks = np.concatenate(
            [np.zeros(c.codes.shape, bool) if c.intervened is None else c.intervened for c in both]
        )
    codes = np.concatenate([cases.codes for cases in both])
    pooled = distinct(first.domain, codes, np.concatenate([c.weights for c in both]), marks)
    notes = tuple(dict.fromkeys(first.notes + second.notes))
    return replace(pooled, hidden=first.hidden, remarks=notes, reading=first.reading)
