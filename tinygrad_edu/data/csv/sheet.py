"""A CSV file as named columns of text, with the line that each row came from."""

import csv
import io
import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ...support.arrays import Array
from ...support.files import PathLike
from ...support.text import count, listing, printable

BOM = "\ufeff"
MAX_CELLS = 2_000_000
MAX_BYTES = 64_000_000
_HEADER_WITHIN = 50  # lines


@dataclass
class Sheet:
    path: str
    delimiter: str
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    bom: bool

    def find(self, name: str) -> int:
        """The index of the column with this name. Case and spacing only break a tie."""
        found = [j for j, title in enumerate(self.header) if title == name]
        found = found or [
            j for j, title in enumerate(self.header) if title_key(title) == title_key(name)
        ]
        if len(found) > 1:
            raise ValueError(f"{self.path} has {len(found)} columns named {name!r}: rename one")
        if not found:
            titles = listing((printable(title) for title in self.header if title), most=20)
            raise ValueError(f"{self.path} has no column {name!r}. Its columns are: {titles}")
        return found[0]

    def column(self, j: int) -> list[str]:
        return [row[j].strip() for row in self.rows]

    def gaps(self, columns: Sequence[int], numbers: Array) -> str:
        """Those of these columns that have gaps, NaN in `numbers`, with the worst first."""
        gaps = sorted(zip(columns, np.isnan(numbers).sum(axis=0).tolist()), key=lambda g: -g[1])
        return listing(f"{printable(self.header[j])} ({n:,})" for j, n in gaps if n)

    def no_whole_row(self, gaps: str) -> ValueError:
        return ValueError(f"every row of {self.path} has a gap in a column that is used: {gaps}")

    def fault(self, i: int, j: int, problem: str) -> ValueError:
        """The error for the cell in row i and column j."""
        cell, title = printable(self.rows[i][j].strip()), printable(self.header[j])
        return ValueError(
            f"{self.path}, line {self.lines[i]}: {cell!r} in column {title!r} {problem}"
        )


def cell_text(value: object) -> str:
    """A cell of a list or a data frame as a CSV file would have it. What is missing is empty."""
    return "" if value is None or str(value) in ("<NA>", "NaT") else str(value).strip()


def fold(name: str) -> str:
    """What is left of a name when letter case, spacing and the coding of accents are ignored."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def title_key(title: str) -> str:
    return fold(title.replace("_", " "))


def read_sheet(path: PathLike, names: Sequence[str]) -> Sheet:
    """The table whose header holds `names`. Empty rows and what is above the header are skipped."""
    path = os.fspath(path)
    text = read_text(path, MAX_BYTES)
    bom, text = text.startswith(BOM), text.removeprefix(BOM)
    delimiter, start = _find_header(text, names)
    records = _records(path, text, delimiter, start)
    _, header = next(records, (0, []))
    sheet = Sheet(path, delimiter, [title.strip() for title in header], [], [], bom)
    for name in names if header else ():
        sheet.find(name)
    width = len(header)
    named = max((j for j, title in enumerate(sheet.header, 1) if title), default=0)
    for line, cells in records:
        if len(cells) < named or "".join(cells[width:]).strip():
            raise ValueError(
                f"{path}, line {line}: the row has {count(len(cells), 'cell')}, "
                f"but the header on line {start + 1} has {width}"
            )
        sheet.rows.append(cells[:width] + [""] * (width - len(cells)))
        sheet.lines.append(line)
    if not sheet.rows:
        raise ValueError(f"{path} has no rows of data")
    return sheet


def read_text(path: PathLike, most: int) -> str:
    """The text of a UTF-8 file of at most `most` bytes, with its byte-order mark if any."""
    with open(path, "rb") as file:
        content = file.read(most + 1)
    if len(content) > most:
        raise ValueError(f"{path} is larger than the limit of {most // 10**6} MB")
    try:
        return content.decode("utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8"
        ) from None


def _find_header(text: str, names: Sequence[str]) -> tuple[str, int]:
    """The delimiter and the index of the line that, split by it, look most like the header."""
    wanted = set(map(title_key, names))
    lines = list(islice(io.StringIO(text[:1_000_000], newline=""), _HEADER_WITHIN))

    def likeness(choice: tuple[str, int]) -> tuple[int, int, int]:
        delimiter, start = choice
        try:
            cells = next(csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            cells = []
        titles = [title_key(cell) for cell in cells if cell.strip()]
        return len(wanted.intersection(titles)), min(len(titles), 2), len(cells)

    choices = [(delimiter, start) for start in range(len(lines)) for delimiter in ",;\t|"]
    return max(choices, key=likeness, default=(",", 0))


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
