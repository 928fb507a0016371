"""Apply a saved model to the rows of a CSV file, and write them out with their predictions."""

import argparse
import csv
import io
import os
import re
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

import numpy as np

from ..data.categories import one_hot, positions
from ..data.csv.cells import inert, is_gap, is_number, numeric_columns, read_numbers
from ..data.csv.sheet import BOM, Sheet
from ..data.encoding import Encoding
from ..data.model_file import read_model
from ..data.table import open_sheet
from ..nn import MLP, n_inputs
from ..support.arrays import Array
from ..support.files import write_file
from ..support.text import count, listing, printable
from .file_flags import add_reading_flags, check_outputs, column_names
from .flags import say, writing_to_a_pipe

_FAR = 4  # standard deviations


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a model file, as from lab --save")
    add("table", help="a CSV file with the columns that the model was trained on")
    add(
        "--features", type=column_names, metavar="A,B", help="its input columns, if named otherwise"
    )
    add("--out", metavar="FILE", help="the CSV file to write (default: standard output)")
    add_reading_flags(add)


def run(args: argparse.Namespace) -> int:
    check_outputs({"--out": args.out}, reads=[args.model, args.table])
    _check_is_ours(args.out)
    model, encoding = read_model(args.model)
    names = args.features or (encoding.columns if encoding else [])
    by_number = args.header is False
    sheet = open_sheet(args.table, [] if by_number else names, args.charset or "utf-8", args.header)
    doubts = []
    if by_number and encoding and not args.features:
        doubts = _check_numbering(sheet, model, encoding)
    columns = _input_columns(sheet, names, len(encoding.columns) if encoding else n_inputs(model))
    X, notes = _read_inputs(sheet, columns, encoding)
    content = _encoded(_with_predictions(sheet, columns, X, model, encoding), sheet, args)
    if args.out:
        say(f"Wrote {count(len(X), 'row')} to {write_file(args.out, content)}")
    else:
        _print_bytes(content)
    for note in [*notes, *doubts]:
        say(note, file=sys.stderr)
    return 0


def _check_is_ours(path: str | None) -> None:
    """Only the predictions of an earlier run may be written over."""
    if path and os.path.exists(path):
        with open(path, "rb") as file:
            header = file.readline(10**6)
        if header and not re.search(rb'[,;\t|]"?(predicted_|output_1\b)', header):
            raise ValueError(
                f"--out {path} would overwrite a file that holds no predictions: give another name"
            )


def _with_predictions(
    sheet: Sheet, columns: list[int], X: Array, model: MLP, encoding: Encoding | None
) -> str:
    """The table as text, with the new columns in place of those of an earlier run."""
    whole = np.asarray(~np.isnan(X).any(axis=1))
    titles, predictions = _predictions(model, encoding, X[whole])
    if _decimal_commas(sheet, columns):
        predictions = [[*map(_with_a_comma, row)] for row in predictions]
    kept = [j for j, title in enumerate(sheet.header) if title not in titles or j in columns]
    answers = iter(predictions)
    added = chain([titles], (next(answers) if ok else [""] * len(titles) for ok in whole))
    rows = ([row[j] for j in kept] + new for row, new in zip([sheet.header, *sheet.rows], added))
    text = io.StringIO()
    csv.writer(text, delimiter=sheet.delimiter).writerows(map(inert, row) for row in rows)
    return text.getvalue()


def _with_a_comma(cell: str) -> str:
    return cell.replace(".", ",") if is_number(cell) else cell


def _encoded(text: str, sheet: Sheet, args: argparse.Namespace) -> bytes:
    """Excel takes a file for UTF-8 only if it starts with a byte-order mark. A table that was
    UTF-8 without one, and a pipe, lead to programs that may not expect it.
    """
    was_ascii = all(map(str.isascii, chain(sheet.header, *sheet.rows)))
    is_new_to_utf8 = (args.charset or was_ascii) and not text.isascii()
    is_marked = sheet.bom or (is_new_to_utf8 and (args.out or _prints_to_a_file()))
    return (BOM + text if is_marked else text).encode("utf-8", "replace")


def _prints_to_a_file() -> bool:
    with suppress(OSError):
        return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    return False


@writing_to_a_pipe()
def _print_bytes(content: bytes) -> None:
    """As bytes, so that a redirected file is UTF-8 whatever the console's encoding."""
    rest = memoryview(content)
    while rest:  # an unbuffered write may take only a part, and raises only on the next try
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.flush()


def _check_numbering(sheet: Sheet, model: MLP, encoding: Encoding) -> list[str]:
    """With no header, only their cells show whether the rows still have the target's column."""
    if not all(name.isdecimal() for name in encoding.columns):
        inputs = listing(map(printable, encoding.columns), most=20)
        raise ValueError(
            f"the model's inputs are {inputs}: give their columns' numbers with --features"
        )
    same = [int(name) - 1 for name in encoding.columns]
    if not encoding.target.isdecimal() or max(same) < (goal := int(encoding.target) - 1):
        return []
    moved = [j - (j > goal) for j in same]

    def faults(columns: list[int]) -> float:
        with suppress(ValueError, IndexError):
            return len(_read_inputs(sheet, columns, encoding)[1])
        return np.inf

    with_it, without = (",".join(str(j + 1) for j in columns) for columns in (same, moved))
    if max(same) < len(sheet.header):
        excess = faults(same) - faults(moved)  # NaN if a cell is bad either way, as will be said
        if not excess >= 0 or _holds_the_target(sheet, goal, same, model, encoding):
            return [f"Column {goal + 1} is taken for the target. If not, add --features {without}"]
    raise ValueError(
        f"in the training file column {goal + 1} was the target. If the rows of {sheet.path} lack "
        f"that column, add --features {without}. If they have it, add --features {with_it}"
    )


def _holds_the_target(
    sheet: Sheet, goal: int, columns: list[int], model: MLP, encoding: Encoding
) -> bool:
    """Whether that column has only classes, or numbers that the model predicts well."""
    if encoding.classes:
        cells = [cell for cell in sheet.column(goal) if not is_gap(cell)]
        return -1 not in positions(cells, encoding.classes)
    X, y = _read_inputs(sheet, columns, encoding)[0], read_numbers(sheet, [goal])[:, 0]
    whole = ~np.isnan(X.sum(axis=1) + y)
    if whole.sum() < 3:
        return False
    errors = y[whole] - encoding.decode(model.predict(encoding.inputs(X[whole])))
    return bool(np.mean(errors**2) < y[whole].var() / 2)


def _input_columns(sheet: Sheet, names: Sequence[str], wanted: int | None) -> list[int]:
    columns = [sheet.find(name) for name in names] or numeric_columns(sheet)
    if len(set(columns)) < len(columns):
        raise ValueError("--features names a column twice")
    if len(columns) != wanted:
        titles = listing(printable(sheet.header[j]) for j in columns)
        raise ValueError(
            f"the model takes {wanted} input(s), not {len(columns)} ({titles}). "
            "Name their columns, in order, with --features"
        )
    return columns


def _read_inputs(
    sheet: Sheet, columns: list[int], encoding: Encoding | None
) -> tuple[Array, list[str]]:
    """The rows, one-hot and with NaN where they cannot be used, and notes on what is amiss."""
    named = zip(columns, encoding.columns) if encoding else ()
    values = {j: encoding.categories[n] for j, n in named if encoding and n in encoding.categories}
    numeric = [j for j in columns if j not in values]
    numbers, notes = read_numbers(sheet, numeric), []
    gaps = np.flatnonzero(np.isnan(numbers).any(axis=1))
    if len(gaps) == len(numbers):
        raise sheet.no_whole_row(sheet.gaps(numeric, numbers))
    if len(gaps):
        notes = [
            f"No prediction for {count(len(gaps), 'row')} with a gap, on {sheet.where(*gaps)}."
        ]
    blocks = dict(zip(numeric, numbers.T[:, :, None]))
    for j, known in values.items():
        blocks[j] = one_hot(sheet.column(j), known)
        if len(unseen := np.flatnonzero(~blocks[j].any(axis=1))):
            blocks[j][unseen] = np.nan
            problem = f"is not among the values learned ({listing(map(printable, known))})"
            first = sheet.fault(unseen[0], j, problem)
            notes.append(f"{first}. No prediction on {sheet.where(*unseen)}.")
    X = np.hstack([blocks[j] for j in columns])
    if encoding:
        sources = [j for j in columns for _ in blocks[j].T]
        notes += _far_inputs(sheet, sources, (X - encoding.mean) / encoding.scale)
    return X, notes


def _far_inputs(sheet: Sheet, columns: Sequence[int], scaled: Array) -> list[str]:
    rows, ks = np.nonzero(abs(scaled) > _FAR)
    if not len(rows):
        return []
    problem = f"is over {_FAR} standard deviations from the mean of the training rows"
    first, where = sheet.fault(rows[0], columns[ks[0]], problem), sheet.where(*np.unique(rows))
    return [f"{first}. Check the units, and distrust the prediction on {where}."]


def _predictions(
    model: MLP, encoding: Encoding | None, X: Array
) -> tuple[list[str], list[list[str]]]:
    """The titles of the new columns, and their cells. With no encoding these are raw outputs."""
    if encoding:
        decoded = encoding.decode(model.predict(encoding.inputs(X))) if len(X) else []
        return [f"predicted_{encoding.target}"], [[str(answer)] for answer in decoded]
    outputs = model.predict(X).reshape(len(X), -1).tolist()
    titles = [f"output_{k}" for k in range(1, len(outputs[0]) + 1)]
    return titles, [list(map(str, row)) for row in outputs]


def _decimal_commas(sheet: Sheet, columns: Sequence[int]) -> bool:
    """Whether the file writes them. Where no input has a decimal mark, other columns may tell."""
    if sheet.delimiter == "," or any(
        "." in c and is_number(c) for j in columns for c in sheet.column(j)
    ):
        return False
    return any("," in cell and is_number(cell.strip()) for row in sheet.rows for cell in row)
