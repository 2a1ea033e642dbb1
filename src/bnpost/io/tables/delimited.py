"""Read text whose fields are parted by commas, semicolons, tabs or bars."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import charset_normalizer
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bnpost.core.errors import BnpostError
from bnpost.core.reading import Reading
from bnpost.io.tables.grid import Grid
from bnpost.io.tables.heading import SAMPLE_ROWS, filled, find_header, usual_width
from bnpost.io.tables.table import check_size

_SEPARATORS = "\t;|,"  # in a tie the first wins: a comma is the likeliest to be part of a cell
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_MARKUP = re.compile(rb'(?i)\s*(\[\s*)?\{\s*"|\s*<(\?xml|!doctype|html|table)')
_STATED = re.compile(rb'"?sep=(.)"?[,;\t]*\n')


@dataclass(frozen=True)
class _Record:
    line: int  # where it starts, from 1
    end: int  # its last line
    fields: list[str]


@dataclass(frozen=True, eq=False)
class _Text:
    """A file's text. Arrow reads its cells; this slower walk knows the line of each record."""

    content: bytes
    name: str
    separator: str

    def records(self, after: int = 0, *, strict: bool = False) -> Iterator[_Record]:
        lines = (line.decode() for line in islice(io.BytesIO(self.content), after, None))
        reader = csv.reader(lines, delimiter=self.separator, strict=strict)
        end = after
        try:
            for fields in reader:
                start, end = end + 1, after + reader.line_num
                yield _Record(start, end, fields)
        except csv.Error:
            raise BnpostError(
                f"In {self.name}, line {end + 1} has a quotation mark that is not closed, or a "
                f"cell of over {csv.field_size_limit():,} characters."
            ) from None

    def sample(self) -> list[_Record]:
        return list(islice(self.records(), SAMPLE_ROWS))

    def check_quotes(self, after: int) -> None:
        for _ in self.records(after, strict=True):
            pass


def read_delimited(content: bytes, name: str, reading: Reading) -> Grid:
    """Split a file into its header and columns of text."""
    content, notes = _decoded(content, name, reading.encoding)
    if content.startswith(b"```"):
        raise BnpostError(f"{name} starts with a Markdown fence. Delete the lines that hold ```.")
    if _MARKUP.match(content):
        raise BnpostError(
            f"{name} holds JSON, HTML or XML. Load it with pandas, and pass the frame."
        )
    separator = reading.separator
    if stated := _STATED.match(content):
        separator = separator or stated[1].decode()
        content = content[stated.end() - 1 :]  # an empty line keeps the others' numbers
    separator = separator or _separator(content, name)
    text = _Text(_tightened(content, separator), name, separator)
    sample = text.sample()
    if not any(filled(record.fields) for record in sample):
        more = f" in its first {SAMPLE_ROWS} lines" * (len(sample) == SAMPLE_ROWS)
        raise BnpostError(f"{name} is empty{more}.")
    at, skipped = find_header([record.fields for record in sample])
    header = sample[at]
    if header.end > header.line or at == len(sample) - 1:
        text.check_quotes(header.line - 1)
    names = _fitted(header.fields, [record.fields for record in sample[at + 1 :]])
    check_size(text.content.count(b"\n") - header.end, len(names), name)
    columns = _columns(text, header.end, len(names))

    def place(row: int) -> str:
        kept = (r for r in text.records(header.end) if max(len(r.fields), 1) == len(names))
        return f"line {next(islice(kept, row, None)).line} of {name}"

    return Grid(name, names, columns, place, separator, (*notes, *skipped))


def _decoded(content: bytes, name: str, encoding: str | None) -> tuple[bytes, list[str]]:
    """Return the text as UTF-8 with plain line ends, and a note if its encoding was guessed."""
    used = encoding or _encoding(content)
    try:
        text = content.decode(used).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BnpostError(
            f"{name} is not text in {used.replace('_', '-')}: see line {line}. If it is a table, "
            "name its encoding, as in encoding='cp1250'."
        ) from None
    if "\0" in text[:1000].partition("\n")[0]:
        raise BnpostError(
            f"{name} is not a CSV, TSV, Excel or Parquet file. If it is text, name its encoding, "
            "as in encoding='utf-16-le'."
        )
    notes = []
    if encoding is None and used == "cp1252" and not text.isascii():
        notes.append(f"{name} was read as Windows-1252. If its letters look wrong, set encoding=.")
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").removesuffix("\x1a")
    return (text if text.endswith("\n") else text + "\n").encode(errors="replace"), notes


def _encoding(content: bytes) -> str:
    # A table is too unlike prose to judge by its look, so the first encoding that fits is taken.
    found = charset_normalizer.from_bytes(
        content,
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    return found.encoding if found else "utf_8"


def _separator(content: bytes, name: str) -> str:
    """Choose the separator that splits the most rows into the same number of fields."""
    start = b"".join(islice(io.BytesIO(content), SAMPLE_ROWS))[: 2**22].decode(errors="ignore")
    lines = [line for line in re.sub(r'"[^"]*"', "x", start).split("\n") if line.strip()]

    def agreeing(separator: str) -> int:
        rows = [line.split(separator) for line in lines if separator in line]
        width = usual_width(rows)
        return sum(len(row) == width for row in rows)

    best = max(_SEPARATORS, key=agreeing)
    if 2 * agreeing(best) >= len(lines) > 0 or (lines and best in lines[0]):
        return best
    spaced = not name.lower().endswith(".csv") and 0 < agreeing(" ") == len(lines)
    return " " if spaced else ","


def _tightened(content: bytes, separator: str) -> bytes:
    """Take away the spaces around quoted fields, which would make the marks part of the text."""
    mark = separator.encode()
    if mark == b" " or not any(s in content for s in (b' "', b'" ')):
        return content
    edge = re.escape(mark)
    field = rb'(?:^|(?<=%b)) *("(?:[^"]|"")*+") *(?=%b|$)' % (edge, edge)
    return re.sub(field, rb"\1", content, flags=re.MULTILINE)


def _fitted(names: list[str], body: list[list[str]]) -> list[str]:
    """Allow for a last separator that only the header has, or that all rows but it have."""
    rows = [row for row in body if filled(row)]
    if len(widths := {len(row) for row in rows}) != 1:
        return names
    width = widths.pop()
    if filled(names[width:]) or any(filled(row[len(names) :]) for row in rows):
        return names
    return (names + [""] * width)[:width]


def _columns(text: _Text, after: int, width: int) -> list[pa.DictionaryArray]:
    start = sum(map(len, islice(io.BytesIO(text.content), after)))
    labels = [str(i) for i in range(width)]
    kind = pa.dictionary(pa.int32(), pa.string())
    if not any(filled(record.fields) for record in text.records(after)):
        return [pa.array([], kind)] * width
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text.content).slice(start)),
            # Arrow's threads can hang the interpreter at exit when they call back into Python.
            pyarrow.csv.ReadOptions(column_names=labels, block_size=2**24, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=text.separator,
                newlines_in_values=True,
                ignore_empty_lines=width > 1,  # in a lone column, that is a missing cell
                invalid_row_handler=lambda row: (
                    "error" if row.text.strip(text.separator + ' \t\u00a0"') else "skip"
                ),
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(labels, kind)),
        )
    except pa.ArrowInvalid as error:
        raise _ragged(text, after, width) or BnpostError(
            f"Cannot read {text.name}: {error}."
        ) from None
    columns = [column.combine_chunks() for column in table.columns]
    # Arrow lets a quotation that is never closed swallow the lines after it.
    if any(pc.any(pc.match_substring(c.dictionary, "\n")).as_py() for c in columns):
        text.check_quotes(after)
    return columns


def _ragged(text: _Text, after: int, width: int) -> BnpostError | None:
    for record in text.records(after):
        if (count := len(record.fields)) != width and filled(record.fields):
            if any("\n" in field for field in record.fields):
                next(text.records(record.line - 1, strict=True))
            advice = (
                f"Put a cell that holds {text.separator!r} in quotation marks."
                if count > width
                else f"Keep the {text.separator!r} of a cell that is empty."
            )
            return BnpostError(
                f"In {text.name}, line {record.line} has {count} field{'s' * (count != 1)} and "
                f"the header {width}. {advice}"
            )
    return None
