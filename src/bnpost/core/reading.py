"""How a table was read, so that later batches are read alike."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Reading:
    """The user's options for a table, and what was decided about its columns."""

    counts: str | None = None
    interventions: str | None = None
    # Each column that is no variable, and why.
    left_out: tuple[tuple[str, str], ...] = ()
    # More spellings of a missing cell, each with its column, or with None for every column.
    na_values: tuple[tuple[str | None, str], ...] = ()
    # The rest are None where the table itself tells.
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    day_first: bool | None = None

    def missing_in(self, column: str) -> list[str]:
        """Return the user's spellings of a missing cell that hold in one column."""
        return [text for where, text in self.na_values if where in (None, column)]

    def plain(self) -> dict[str, Any]:
        """Return the fields in a form that JSON can hold."""
        return asdict(self)

    @classmethod
    def of(cls, plain: Mapping[str, Any]) -> "Reading":
        """Rebuild the record from what `plain` returned."""
        pairs = {key: tuple((a, b) for a, b in plain[key]) for key in ("left_out", "na_values")}
        return cls(**{**plain, **pairs})
