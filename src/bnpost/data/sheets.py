"""Read one sheet of a workbook."""

import io
import re
import zipfile
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
from defusedxml import ElementTree
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from bnpost.core.cases import Reading
from bnpost.core.errors import BnpostError, listing, unknown
from bnpost.core.files import too_large
from bnpost.core.notes import Note
from bnpost.data.grid import Grid
from bnpost.data.headers import SAMPLE_ROWS, filled, read_header
from bnpost.data.table import MAX_FILE_BYTES, all_quoted, check_size, quoted

# Calamine gives both of these as empty cells, so they are looked for in an xlsx sheet's XML.
_LOST = {
    "hold an error such as #DIV/0!": rb'<(?:\w+:)?c r="(\w+)"[^<>]* t="e"',
    "hold a formula with no stored value": (
        rb'<(?:\w+:)?c r="(\w+)"(?![^<>]* t="str")[^<>]*><(?:\w+:)?f\b[^<]*(?:</[\w:]+>)?'
        rb"(?:<(?:\w+:)?v ?/>|<v></v>)?</(?:\w+:)?c>"
    ),
}


def read_sheet(content: bytes, name: str, reading: Reading) -> Grid:
    """Return a sheet's cells as text, so that they are read as those of a CSV file are."""
    try:
        parts = _xlsx_sheets(content, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        title, notes = _chosen(book, parts, name, reading.sheet)
        # Calamine knows the merged cells of .xlsx and .xls, and of no other archive.
        sheet = book.get_sheet_by_name(title, load_merged_cells=bool(parts) or content[:2] != b"PK")
    except (CalamineError, zipfile.BadZipFile, KeyError, ElementTree.ParseError) as error:
        remedy = (
            "If a sheet has a stray cell far from its table, delete that."
            if "limit" in str(error)
            else "If it is an archive, unpack it first."
        )
        raise BnpostError(f"Cannot read {name} as a workbook: {error}. {remedy}") from None
    source = f"sheet {title!r} of {name}"
    check_size(sheet.height, sheet.width, source)
    for what, pattern in _LOST.items():
        if lost := [cell.decode() for cell in re.findall(pattern, parts.get(title, b""))]:
            notes.append(
                Note(
                    "In sheet ",
                    quoted(title),
                    f" of {name}, cells that {what} were read as missing: ",
                    all_quoted(lost),
                    ".",
                )
            )
    top, left = sheet.start or (0, 0)
    rows = [[_text(cell, reading.decimal) for cell in row] for row in sheet.to_python()]
    if not any(map(filled, rows[:SAMPLE_ROWS])):
        raise BnpostError(f"The {source} is empty.")

    def place(row: int) -> str:
        return f"row {top + row + 1} of {source}"

    header = read_header(rows[:SAMPLE_ROWS], reading.header, place)
    # A cell that is merged down a column holds for each of its rows.
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if header.end <= first - top < len(rows) and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    columns = [
        pa.array([row[i] for row in rows[header.end :]], pa.string()).dictionary_encode()
        for i in range(len(header.names))
    ]
    return Grid(source, header, columns, lambda i: place(header.end + i), None, tuple(notes))


def _xlsx_sheets(content: bytes, name: str) -> dict[str, bytes]:
    """Return the XML of each sheet, or nothing for a workbook of another kind."""
    if not content.startswith(b"PK"):
        return {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_FILE_BYTES:
            raise too_large(name, MAX_FILE_BYTES)
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        paths = {link.get("Id"): re.sub("^(/?xl/)?", "xl/", link.get("Target")) for link in links}
        return {
            sheet.get("name"): archive.read(paths[link])
            for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(
                "*/{*}sheet"
            )
            for key, link in sheet.items()
            if key.endswith("}id") and link
        }


def _chosen(
    book: CalamineWorkbook, parts: dict[str, bytes], name: str, wanted: str | int | None
) -> tuple[str, list[Note]]:
    names = book.sheet_names
    if isinstance(wanted, int) and 0 <= wanted < len(names):
        wanted = names[wanted]
    if wanted is not None:
        if wanted not in names:
            raise unknown("sheet", wanted, names, name)
        return str(wanted), []

    def size(title: str) -> int:
        if title in parts:  # Loading a sheet takes memory for every cell up to the last.
            return sum(1 for _ in re.finditer(rb"</(?:\w+:)?(?:v|is)>", parts[title]))
        return sum(cell != "" for row in book.get_sheet_by_name(title).to_python() for cell in row)

    shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    if len(shown) == 1:
        return shown[0], []
    if not (sizes := {title: cells for title in shown if (cells := size(title))}):
        raise BnpostError(f"{name} is empty.")
    # Pass over a cover sheet or a code book, which is far smaller than the cases.
    title = next(title for title, cells in sizes.items() if 4 * cells >= max(sizes.values()))
    if len(sizes) == 1:
        return title, []
    advice = f"sheet= chooses one of {listing(sizes)}."
    return title, [Note("Sheet ", quoted(title), f" of {name} was read.", advice=advice)]


def _text(cell: Any, decimal: str | None) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal or ".")
    if isinstance(cell, timedelta):  # as the sheet shows it, and as a CSV file of it would
        minutes, seconds = divmod(round(abs(cell).total_seconds(), 3), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return f"-{clock}" if cell < timedelta(0) else clock
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime) else str(cell)
