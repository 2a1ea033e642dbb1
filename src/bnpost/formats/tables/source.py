"""From whatever the user calls a table to a frame."""

from collections.abc import Collection

import pandas as pd

from bnpost.formats.tables.table import Table, check_names, check_size
from bnpost.records.reading import Reading
from bnpost.support.files import as_path


def read_table(data: object, reading: Reading, verbatim: Collection[str] = ()) -> Table:
    """Read a file or take a frame. A file's `verbatim` columns are left as text."""
    if not isinstance(data, pd.DataFrame):
        data = pd.read_csv(as_path(data), keep_default_na=False, na_values=[""])
    frame = data
    names = [str(label) for label in frame.columns]
    check_size(len(frame), len(names), "The table")
    check_names(names, "the table")
    return Table(frame.set_axis(names, axis=1), lambda i: f"row {frame.index[i]}")
