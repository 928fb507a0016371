"""Read the teacher's files: the class list, and the answers as a spreadsheet saved them."""

import csv
import io
import re
from pathlib import Path
from typing import NamedTuple

from problem import COLUMNS, code_for, is_code

HEADER = ["student", "code", *COLUMNS]
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?", re.IGNORECASE)


class Entry(NamedTuple):
    student: str
    code: str
    answers: list[float | None]  # in the order of COLUMNS, with None for a blank


def read_class(path: Path, series: str) -> dict[str, str]:
    """Each student's name under their code."""
    students = {}
    for line, text in enumerate(_text(path).splitlines(), 1):
        if name := " ".join(text.split()):
            code = code_for(name, series)
            if code in students:
                raise ValueError(
                    f"{path}, line {line}: {name!r} would get the same sheet as "
                    f"{students[code]!r}. Add an initial or a number to one of them."
                )
            students[code] = name
    if not students:
        raise ValueError(f"{path} has no names. Write one name or id on each line.")
    return students


def read_answers(path: Path) -> list[Entry]:
    """Every row, or else one error that lists all the rows that cannot be read."""
    header, rows = _table(path)
    entries, faults, lines = [], [], {}
    for line, cells in rows:
        try:
            entry = _entry(header, cells)
            if lines.setdefault(entry.code, line) != line:
                raise ValueError(f"the code {entry.code} is also on line {lines[entry.code]}")
            entries.append(entry)
        except ValueError as error:
            faults.append(f"{path}, line {line}: {error}")
    if faults or not entries:
        raise ValueError("\n".join(faults) or f"{path} has no rows below its header")
    return entries


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(
            f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')."
        ) from None


def _table(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, and the rows below it that are not empty, each with its line number."""
    text = _text(path)
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise ValueError(f"{path}, line {reader.line_num}: {error}") from None
        for i, (line, cells) in enumerate(rows):
            header = [cell.lower() for cell in cells]
            if "code" in header and len(header) > 1:
                for name in HEADER:
                    if (n := header.count(name.lower())) != 1:
                        raise ValueError(f"{path}, line {line}: {n} columns are named {name}")
                return header, [row for row in rows[i + 1 :] if any(row[1])]
    raise ValueError(
        f"{path} has no header with the columns {', '.join(HEADER)}, "
        "separated by commas, semicolons or tabs"
    )


def _entry(header: list[str], cells: list[str]) -> Entry:
    needed = max(header.index(name.lower()) for name in HEADER) + 1
    if not needed <= len(cells) <= len(header):
        raise ValueError(f"the header has {len(header)} cells, but this row has {len(cells)}")
    if any("\n" in cell and len(re.split("[,;\t]", cell)) >= len(HEADER) for cell in cells):
        raise ValueError("a cell holds whole rows. Look above for a quotation mark left open")
    student, code, *answers = (cells[header.index(name.lower())] for name in HEADER)
    if not is_code(code.upper()):
        raise ValueError(f"{code!r} is not a sheet's code. Copy it from the top of the sheet")
    return Entry(" ".join(student.split()), code.upper(), list(map(_number, COLUMNS, answers)))


def _number(column: str, cell: str) -> float | None:
    # No gradient is near 1,000, so a comma can only be a decimal comma.
    text = cell.replace(",", ".").replace("−", "-").replace("–", "-")
    if text and not _NUMBER.fullmatch(text):
        raise ValueError(f"{cell!r} under {column} is not a number. For no answer, leave it empty")
    return float(text) if text else None
