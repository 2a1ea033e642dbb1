"""How a table was read, so that later batches are read alike."""

from dataclasses import dataclass

ROLES = ("counts", "weights", "interventions", "time", "series")


@dataclass(frozen=True)
class Reading:
    """The user's options for a table, and what was decided about its columns."""

    counts: str | None = None
    interventions: str | None = None
    weights: str | None = None
    time: str | None = None
    series: str | None = None
    lags: int = 0  # above 0 for a series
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

    @property
    def roles(self) -> dict[str, str]:
        """The columns that are about rows and are no variables, by the option that names them."""
        named = {option: getattr(self, option) for option in ROLES}
        return {option: name for option, name in named.items() if name is not None}

    def missing_in(self, column: str) -> list[str]:
        """Return the user's spellings of a missing cell that hold in one column."""
        return [text for where, text in self.na_values if where in (None, column)]
