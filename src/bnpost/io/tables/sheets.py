"""Read one sheet of a workbook."""

import io
import zipfile
from datetime import datetime
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from bnpost.core.errors import BnpostError, listing, unknown
from bnpost.core.reading import Reading
from bnpost.io.tables.grid import Grid
from bnpost.io.tables.heading import SAMPLE_ROWS, filled, find_header
from bnpost.io.tables.table import MAX_FILE_BYTES, check_size, too_large


def read_sheet(content: bytes, name: str, reading: Reading) -> Grid:
    """Return a sheet's cells as text, so that they are read as those of a CSV file are."""
    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_FILE_BYTES:
                    raise too_large(name)
        sheet, notes = _chosen(CalamineWorkbook.from_filelike(io.BytesIO(content)), name, reading)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise BnpostError(
            f"Cannot read {name} as a workbook: {error}. If it is an archive, unpack it first."
        ) from None
    source = f"sheet {sheet.name!r} of {name}"
    check_size(sheet.height, sheet.width, source)
    top, left = sheet.start or (0, 0)
    rows = [[_text(cell, reading.decimal) for cell in row] for row in sheet.to_python()]
    if not any(map(filled, rows[:SAMPLE_ROWS])):
        raise BnpostError(f"The {source} is empty.")
    at, skipped = find_header(rows[:SAMPLE_ROWS])
    # A cell that is merged down a column holds for each of its rows.
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if at < first - top < len(rows) and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    columns = [
        pa.array([row[i] for row in rows[at + 1 :]], pa.string()).dictionary_encode()
        for i in range(len(rows[at]))
    ]
    below = top + at + 2
    return Grid(
        source,
        rows[at],
        columns,
        lambda i: f"row {below + i} of {source}",
        None,
        (*notes, *skipped),
    )


def _chosen(book: CalamineWorkbook, name: str, reading: Reading) -> tuple[CalamineSheet, list[str]]:
    names, wanted = book.sheet_names, reading.sheet
    if isinstance(wanted, int) and 0 <= wanted < len(names):
        wanted = names[wanted]
    if wanted is not None:
        if wanted not in names:
            raise unknown("sheet", wanted, names, name)
        return book.get_sheet_by_name(str(wanted)), []
    shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    sheets = [sheet for sheet in map(book.get_sheet_by_name, shown) if sheet.height]
    if not sheets:
        raise BnpostError(f"{name} is empty.")
    # Pass over a cover sheet or a code book, which is far smaller than the cases.
    cells = [sheet.height * sheet.width for sheet in sheets]
    sheet = next(s for s, size in zip(sheets, cells, strict=True) if 4 * size >= max(cells))
    choices = listing(each.name for each in sheets)
    note = f"Sheet {sheet.name!r} of {name} was read. sheet= chooses one of {choices}."
    return sheet, [note] * (len(sheets) > 1)


def _text(cell: Any, decimal: str | None) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal or ".")
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime) else str(cell)
