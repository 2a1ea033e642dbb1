"""Open partitioned data, and fold its partitions into one result where they lie."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from bnpost.core import progress
from bnpost.core.errors import BnpostError, listing
from bnpost.core.files import as_path
from bnpost.io.tables.table import Table, check_names, check_size

_Result = TypeVar("_Result")
_SUFFIXES = (".parquet", ".parq", ".pq")


def is_partitioned(data: object) -> bool:
    """Say whether `data` is a folder or a Dask DataFrame, without importing Dask."""
    if isinstance(data, str | os.PathLike):
        # Path("") is the working folder, and Path.is_dir raises on a name that is too long.
        return os.path.isdir(os.path.expanduser(data))  # noqa: PTH111, PTH112
    return type(data).__module__.startswith("dask") and type(data).__name__ == "DataFrame"


def somewhere(row: int) -> str:
    """Name a row for a refusal: partitions have no common row numbers."""
    return "one of the partitions"


class Partitions:
    """A table of which only a few pieces are in memory at a time."""

    def __init__(self, data: Any) -> None:
        if isinstance(data, str | os.PathLike):
            self.label = str(as_path(data))
            self._frame = _read_folder(as_path(data))
        else:
            self.label = "the Dask DataFrame"
            self._frame = data
        self.names = [str(label) for label in self._frame.columns]
        check_size(0, len(self.names), self.label)
        check_names(self.names, self.label)
        self.header = Table(pd.DataFrame(columns=self.names), somewhere)

    def fold(
        self,
        names: list[str],
        each: Callable[[pd.DataFrame], _Result],
        merge: Callable[[_Result, _Result], _Result],
    ) -> _Result:
        """Apply `each` to these columns of every partition, and merge the results in pairs.

        The pairs are fixed, so the result does not depend on which worker did what.
        """
        import dask
        import pyarrow

        labels = dict(zip(self.names, self._frame.columns, strict=True))

        def named(partition: pd.DataFrame) -> _Result:
            return each(partition.set_axis(names, axis=1))

        pieces = self._frame[[labels[name] for name in names]].to_delayed()
        level = list(map(dask.delayed(named), pieces))
        join = dask.delayed(merge)
        while len(level) > 1:
            odd = level[-1:] if len(level) % 2 else []
            level = [*map(join, level[::2], level[1::2]), *odd]
        try:
            with progress.task("Reading partitions"):
                result: _Result = level[0].compute()
        except (OSError, pyarrow.ArrowException) as error:
            raise BnpostError(f"Cannot read {self.label}: {error}") from error
        return result


def _read_folder(folder: Path) -> Any:
    files = sorted(path for path in folder.rglob("[!._]*") if path.suffix in _SUFFIXES)
    if not (files := [path for path in files if path.is_file()]):
        raise BnpostError(
            f"{folder} is a folder with no Parquet files in it. Give the path of one table, or of "
            "a folder of .parquet files."
        )
    try:
        import dask.dataframe
    except ImportError as error:
        raise BnpostError(
            "Reading a folder of Parquet files needs Dask: pip install 'bnpost[dask]'."
        ) from error
    _refuse_unlike(files)
    try:
        # Left alone, Dask turns dates and booleans with gaps into text, and sizes partitions by
        # their bytes on disk, which for a few repeated states are a hundredth of those in memory.
        with dask.config.set({"dataframe.convert-string": False}):
            return dask.dataframe.read_parquet(folder, split_row_groups=True)
    except (OSError, ValueError) as error:
        raise BnpostError(f"Cannot read {folder}: {error}") from error


def _refuse_unlike(files: list[Path]) -> None:
    """Refuse files whose columns differ: Dask would drop those that the first one lacks."""
    import pyarrow.parquet

    first = None
    for file in files:
        try:
            schema = pyarrow.parquet.read_schema(file)
        except (OSError, pyarrow.ArrowException) as error:
            raise BnpostError(f"Cannot read {file}: {error}") from error
        names = {name for name in schema.names if not name.startswith("__index_level_")}
        first = names if first is None else first
        if names != first:
            raise BnpostError(
                f"Only one of {files[0]} and {file} has {listing(sorted(names ^ first))}. All the "
                "files of a folder must have the same columns."
            )
