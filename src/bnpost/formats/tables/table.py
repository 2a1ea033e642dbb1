"""A table as it was read, and the sizes past which one is refused."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from bnpost.records import spelling
from bnpost.support.arrays import Ints
from bnpost.support.errors import BnpostError

MAX_FILE_BYTES = 2**31
MAX_CELLS = 2**30
MAX_COLUMNS = 20_000
MAX_STATES = 10_000


@dataclass(frozen=True, eq=False)
class Table:
    """A frame whose columns have distinct names, and where its rows came from."""

    frame: pd.DataFrame
    place: Callable[[int], str]  # names the row at a position, as in "line 7 of a.csv"
    notes: tuple[str, ...] = ()

    def take(self, rows: Ints) -> "Table":
        """Return the rows at these positions."""
        return replace(self, frame=self.frame.iloc[rows], place=lambda i: self.place(int(rows[i])))

    def find(self, names: Iterable[str]) -> dict[str, str]:
        """Map each name that has a column to it, allowing for stray spaces and letter case."""
        wanted = dict.fromkeys(names)
        columns = self.frame.columns.tolist()
        found = {column: column for column in columns if column in wanted}
        if len(found) < len(wanted):
            spare = {_key(column): column for column in columns if column not in wanted}
            for name in sorted(wanted.keys() - found.keys()):
                if _key(name) in spare:
                    found[name] = spare.pop(_key(name))
        return found


def _key(name: str) -> str:
    return spelling.folded(spelling.tidy(name))


def check_size(rows: int, columns: int, source: str) -> None:
    """Refuse a table past the limits."""
    if columns > MAX_COLUMNS:
        raise BnpostError(f"{source} has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")
    if rows * columns > MAX_CELLS:
        raise BnpostError(
            f"{source} has {rows * columns:,} cells; the limit is {MAX_CELLS:,}. Gather equal rows "
            "and give their number in a column (counts=)."
        )


def check_names(names: Sequence[str], source: str) -> None:
    """Refuse a column name that is used twice."""
    first: dict[str, int] = {}
    for i, name in enumerate(names, start=1):
        if name and first.setdefault(name, i) != i:
            raise BnpostError(
                f"Columns {first[name]} and {i} of {source} are both named {name!r}. Rename one."
            )
