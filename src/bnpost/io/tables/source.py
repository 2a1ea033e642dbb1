"""From whatever the user calls a table to a `Table`."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from bnpost.core.errors import BnpostError
from bnpost.core.files import as_path, read_bytes
from bnpost.core.reading import Reading
from bnpost.io.tables.table import (
    MAX_FILE_BYTES,
    UNNAMED,
    Table,
    check_names,
    check_size,
    too_large,
)

_COMPRESSED = {b"\x1f\x8b": gzip, b"BZh91AY": bz2, b"\xfd7zXZ": lzma}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(data: object, reading: Reading, verbatim: Collection[str] = ()) -> Table:
    """Read a file or take a frame. A file's `verbatim` columns are left as text."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        path = as_path(data)
        return _from_bytes(read_bytes(path, MAX_FILE_BYTES), path.name, reading, verbatim)
    if isinstance(data, io.IOBase):
        return _from_bytes(_drained(data), "<open file>", reading, verbatim)
    return _from_frame(_as_frame(data))


def _drained(file: Any) -> bytes:
    try:
        content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise BnpostError(f"Cannot read the file: {error}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise too_large("The file")
    return content.encode(errors="replace") if isinstance(content, str) else bytes(content)


def _from_bytes(content: bytes, name: str, reading: Reading, verbatim: Collection[str]) -> Table:
    """Tell the kind of file by its first bytes, because names mislead."""
    from bnpost.io.tables import delimited, grid, sheets

    content = _unpacked(content, name)
    if content.startswith(b"PAR1") and b"\0" in content:
        return _from_frame(_parquet(content, name))
    read = sheets.read_sheet if content.startswith(_WORKBOOKS) else delimited.read_delimited
    return grid.typed(read(content, name, reading), reading, verbatim)


def _unpacked(content: bytes, name: str) -> bytes:
    for start, library in _COMPRESSED.items():
        if content.startswith(start):
            try:
                with library.open(io.BytesIO(content)) as file:
                    content = file.read(MAX_FILE_BYTES + 1)
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                raise BnpostError(f"Cannot unpack {name}: {error}.") from None
            if len(content) > MAX_FILE_BYTES:
                raise too_large(name)
    return content


def _parquet(content: bytes, name: str) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        check_size(file.metadata.num_rows, file.metadata.num_columns, name)
        return _from_arrow(file.read())
    except (pa.ArrowException, OSError) as error:
        raise BnpostError(f"Cannot read {name} as Parquet: {error}") from None


def _from_arrow(table: pa.Table) -> pd.DataFrame:
    loose = []
    for i, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            # Polars numbers categories without a sign, which older Arrows cannot hand to pandas.
            kind = pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered)
            table = table.set_column(i, field.with_type(kind), table.column(i).cast(kind))
            loose += [] if kind.ordered or table.schema.pandas_metadata else [i]
    frame: pd.DataFrame = table.to_pandas()
    # Polars lists the categories of a Categorical, unlike an Enum's, as the rows met them.
    for i in loose:
        used = frame.iloc[:, i].cat.remove_unused_categories()
        frame.isetitem(i, used.cat.reorder_categories(used.cat.categories.sort_values()).array)
    return frame


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    records = isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data)
    try:
        if isinstance(data, Mapping):
            one_row = not any(map(pd.api.types.is_list_like, data.values()))
            return pd.DataFrame([data] if one_row else dict(data))
        if records:
            return pd.DataFrame(list(data))
        if hasattr(type(data), "__arrow_c_stream__") and hasattr(data, "columns"):
            return _from_arrow(pa.table(data))
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise BnpostError(f"Cannot make a table of this {type(data).__name__}: {error}.") from None
    advice = " Call its collect() first." if hasattr(type(data), "collect") else ""
    raise BnpostError(
        "A table must be a pandas or Polars DataFrame, a dict of columns, a list of dicts or the "
        f"path of a file, not {type(data).__name__!r}.{advice}"
    )


def _from_frame(frame: pd.DataFrame) -> Table:
    if frame.columns.nlevels > 1:
        raise BnpostError("The table's columns have several levels of names. Give each one name.")
    labels = frame.columns.tolist()
    names = [str(label) or UNNAMED.format(i) for i, label in enumerate(labels)]
    check_size(len(frame), len(names), "The table")
    check_names(names, "the table")
    cells = frame if names == labels else frame.set_axis(names, axis=1)
    return Table(cells, lambda i: f"row {frame.index[i : i + 1].tolist()[0]!r}")
