"""A CSV file or a data frame as named columns of text, with the line that each row came from."""

import codecs
import csv
import io
import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from ...support.arrays import Array
from ...support.files import PathLike, read_file
from ...support.text import count, listing, printable

BOM = "\ufeff"
MAX_CELLS = 2_000_000
MAX_BYTES = 64_000_000
NO_HEADER = "add --no-header (in Python, header=False), and name the columns by number, from 1"
_HEADER_WITHIN = 50  # lines
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how .xlsx and .ods, and .xls, begin


class CellError(ValueError):
    column: int


@dataclass
class Sheet:
    path: str
    delimiter: str
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    bom: bool = False
    unit: str = "line"  # what `lines` counts

    def find(self, name: str) -> int:
        """The index of the column with this name. Case and spacing only break a tie."""
        first, *more = self.find_all(name)
        if more:
            problem = f"{len(more) + 1} columns named {name!r}: rename one"
            raise ValueError(f"{self.path} has {problem}{self._if_no_header(name)}")
        return first

    def find_all(self, name: str) -> list[int]:
        found = self._index.get(title_key(name))
        if not found:
            titles = listing((printable(title) for title in self.header if title), most=20)
            problem = f"no column {name!r}. Its columns are: {titles}"
            raise ValueError(f"{self.path} has {problem}{self._if_no_header(name)}")
        return [j for j in found if self.header[j] == name] or found

    @cached_property
    def _index(self) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        for j, title in enumerate(self.header):
            index.setdefault(title_key(title), []).append(j)
        return index

    def _if_no_header(self, name: str) -> str:
        by_number = name.isdecimal() or any(title[:1].isdecimal() for title in self.header)
        unnamed = by_number and self.unit == "line" and self.header != _numbered(len(self.header))
        return f". If the file has no header, {NO_HEADER}" if unnamed else ""

    def column(self, j: int) -> list[str]:
        return [row[j].strip() for row in self.rows]

    def gaps(self, columns: Sequence[int], numbers: Array) -> str:
        """Those of these columns that have gaps, NaN in `numbers`, with the worst first."""
        gaps = sorted(zip(columns, np.isnan(numbers).sum(axis=0).tolist()), key=lambda g: -g[1])
        return listing(f"{printable(self.header[j])} ({n:,})" for j, n in gaps if n)

    def no_whole_row(self, gaps: str) -> ValueError:
        return ValueError(f"every row of {self.path} has a gap in a column that is used: {gaps}")

    def where(self, *rows: Any) -> str:
        return f"{self.unit} {listing(self.lines[i] for i in rows)}"

    def fault(self, i: Any, j: int, problem: str) -> CellError:
        """The error for the cell in row i and column j."""
        cell, title = printable(self.rows[i][j].strip()), printable(self.header[j])
        error = CellError(f"{self.path}, {self.where(i)}: {cell!r} in column {title!r} {problem}")
        error.column = j
        return error


def cell_text(value: object) -> str:
    """A cell of a list or a data frame as a CSV file would have it. What is missing is empty."""
    text = str(value).strip()
    return "" if value is None or text in ("<NA>", "NaT") else text


def fold(name: str) -> str:
    """What is left of a name when letter case, spacing and the coding of accents are ignored."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def title_key(title: str) -> str:
    """An apostrophe in front is a spreadsheet's mark for text, which `predict` writes too."""
    return fold(title.removeprefix("'").replace("_", " "))


def frame_sheet(frame: Any) -> Sheet:
    """A data frame as text, so that one set of rules reads it and a file."""
    if not hasattr(frame, "columns"):
        raise TypeError(f"expected a file's path or a data frame, but got {type(frame).__name__}")
    if not 0 < len(frame) * len(frame.columns) <= MAX_CELLS:
        raise ValueError(f"a data frame must have from 1 to {MAX_CELLS:,} cells")
    header = list(map(cell_text, frame.columns))
    rows = [list(map(cell_text, row)) for row in np.asarray(frame, dtype=object)]
    return Sheet("the data frame", ",", header, rows, list(range(len(rows))), unit="row")


def read_sheet(
    path: PathLike, names: Sequence[str], charset: str = "utf-8", headed: bool = True
) -> Sheet:
    """The table whose header holds `names`. Empty rows and what is above the header are skipped."""
    path = os.fspath(path)
    text = _read_text(path, charset)
    bom, text = text.startswith(BOM), text.removeprefix(BOM)
    delimiter, start = _find_header(text, names) if headed else (_first_delimiter(text), 0)
    records = _records(path, text, delimiter, start)
    top, header = next(records, (0, []))
    if header and not headed:
        records, header = chain([(top, header)], records), _numbered(len(header))
    sheet = Sheet(path, delimiter, [title.strip() for title in header], [], [], bom)
    for name in names if header else ():
        sheet.find(name)
    width = len(header)
    named = max((j for j, title in enumerate(sheet.header, 1) if title), default=0)
    shared: dict[str, str] = {}  # one string for equal cells, which makes each later pass quick
    for line, cells in records:
        cells = list(map(shared.setdefault, cells, cells))
        if len(cells) < named or "".join(cells[width:]).strip():
            raise ValueError(
                f"{path}, line {line}: the row has {count(len(cells), 'cell')}, "
                f"but the {'header' if headed else 'row'} on line {top} has {width}"
            )
        sheet.rows.append(cells[:width] + [""] * (width - len(cells)))
        sheet.lines.append(line)
    if not sheet.rows:
        raise ValueError(f"{path} has no rows of data")
    return sheet


def _numbered(width: int) -> list[str]:
    return [str(j + 1) for j in range(width)]


def _read_text(path: str, charset: str) -> str:
    content = read_file(path, MAX_BYTES)
    if content.startswith(_WORKBOOKS):
        raise ValueError(
            f"{path} is a workbook or an archive, not a CSV file. "
            'Open it in a spreadsheet, and save it as "CSV UTF-8"'
        )
    try:
        marked = _MARKS.get(content[:3]) or _MARKS.get(content[:2])
        if marked and not codecs.lookup(charset).name.startswith("utf"):
            raise ValueError(
                f"{path} starts with the mark of {marked.upper()} text, so it is not {charset}. "
                f"Read it with --charset {marked} (in Python, charset={marked!r})"
            )
        return content.decode(charset)
    except LookupError:
        raise ValueError(f"unknown character set {charset!r}: try cp1252 or utf-16") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{path}, line {line}: this is not {charset.upper()} text. In Excel, save it as "
            '"CSV UTF-8". Or name its character set with --charset (in Python, charset=), '
            "such as cp1252 for Excel's plain CSV in Western Europe and the Americas, or utf-16"
        ) from None


def _find_header(text: str, names: Sequence[str]) -> tuple[str, int]:
    """The delimiter and the index of the line that, split by it, look most like the header."""
    wanted = set(map(title_key, names))
    lines = list(islice(io.StringIO(text[:1_000_000], newline=""), _HEADER_WITHIN))

    def likeness(choice: tuple[str, int]) -> tuple[int, int, int]:
        delimiter, start = choice
        cells = _first_row(lines[start:], delimiter)
        titles = [title_key(cell) for cell in cells if cell.strip()]
        return len(wanted.intersection(titles)), min(len(titles), 2), len(cells)

    choices = [(delimiter, start) for start in range(len(lines)) for delimiter in ",;\t|"]
    return max(choices, key=likeness, default=(",", 0))


def _first_delimiter(text: str) -> str:
    """For a file with no header. The comma comes last, since it may be a decimal mark."""
    lines = text[:1_000_000].lstrip("\r\n").splitlines()
    return next((delimiter for delimiter in "\t;|" if len(_first_row(lines, delimiter)) > 1), ",")


def _first_row(lines: list[str], delimiter: str) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _records(path: str, text: str, delimiter: str, start: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the number of its first line."""
    lines = islice(io.StringIO(text, newline=""), start, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line, size = start + 1, 0
    try:
        for cells in reader:
            size += len(cells) or 1
            if size > MAX_CELLS:
                raise ValueError(f"{path} has more than the limit of {MAX_CELLS:,} cells")
            if "".join(cells).strip():
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {line}: this is not valid CSV ({error}). Check its quotation marks"
        ) from None
