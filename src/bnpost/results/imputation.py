"""What `impute` returns. Each property hands out a fresh copy."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Imputation:
    """A table with its blank cells filled, and how sure each filling is."""

    _filled: pd.DataFrame
    _probabilities: pd.DataFrame

    @property
    def filled(self) -> pd.DataFrame:
        """The rows, with each row's blank cells set to the states that are most probable together.

        A binned column gets the label of a bin.
        """
        return self._filled.copy()

    @property
    def probabilities(self) -> pd.DataFrame:
        """A line for each state of each blank cell: `variable`, `state` and `probability`.

        The index holds the label of the cell's row.
        """
        return self._probabilities.copy()

    def __repr__(self) -> str:
        return f"Imputation of {len(self._filled):,} rows\n{self._probabilities!r}"
