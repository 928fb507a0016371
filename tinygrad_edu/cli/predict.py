"""Apply a saved model to the rows of a CSV file, and write them out with their predictions."""

import argparse
import csv
import io
import sys
from collections.abc import Sequence
from itertools import chain

import numpy as np

from ..data.csv.cells import is_number, numeric_columns, read_numbers
from ..data.csv.sheet import BOM, Sheet, read_sheet
from ..data.encoding import Encoding
from ..data.model_file import read_model
from ..nn import MLP, n_inputs
from ..support.arrays import Array
from ..support.files import write_file
from ..support.text import count, for_console, listing, printable
from . import flags
from .file_flags import check_outputs, column_names

_FAR = 4  # standard deviations


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a model file, as from lab --save")
    add("table", help="a CSV file with the columns that the model was trained on")
    add(
        "--features", type=column_names, metavar="A,B", help="its input columns, if named otherwise"
    )
    add("--out", metavar="FILE", help="the CSV file to write (default: standard output)")


def run(args: argparse.Namespace) -> int:
    check_outputs({"--out": args.out}, reads=[args.model, args.table])
    model, encoding = read_model(args.model)
    names = args.features or (encoding.features if encoding else [])
    sheet = read_sheet(args.table, names)
    columns = _input_columns(sheet, names, model)
    X = read_numbers(sheet, columns)
    whole = np.asarray(~np.isnan(X).any(axis=1))
    if not whole.any():
        raise sheet.no_whole_row(sheet.gaps(columns, X))

    titles, predictions = _predictions(model, encoding, X[whole])
    if _decimal_commas(sheet, columns):
        predictions = [
            [cell.replace(".", ",") if is_number(cell) else cell for cell in row]
            for row in predictions
        ]
    # The predictions of an earlier run give way to the new ones.
    kept = [j for j, title in enumerate(sheet.header) if title not in titles or j in columns]
    answers = iter(predictions)
    added = chain([titles], (next(answers) if ok else [""] * len(titles) for ok in whole))
    rows = ([row[j] for j in kept] + new for row, new in zip([sheet.header, *sheet.rows], added))
    text = io.StringIO()
    csv.writer(text, delimiter=sheet.delimiter).writerows(map(_inert, row) for row in rows)

    content = (BOM * sheet.bom + text.getvalue()).encode("utf-8", "replace")
    if args.out:
        flags.say(f"Wrote {count(len(whole), 'row')} to {write_file(args.out, content)}")
    else:  # as bytes, so that a redirected file is UTF-8 whatever the console's encoding
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    if gaps := [line for line, ok in zip(sheet.lines, whole) if not ok]:
        note = f"No prediction for {count(len(gaps), 'row')} with a gap, on line {listing(gaps)}."
        print(for_console(note), file=sys.stderr)
    if encoding:
        _note_far_inputs(sheet, columns, (X - encoding.mean) / encoding.scale)
    return 0


def _note_far_inputs(sheet: Sheet, columns: Sequence[int], scaled: Array) -> None:
    rows, ks = np.nonzero(abs(scaled) > _FAR)
    if len(rows):
        problem = f"is over {_FAR} standard deviations from the mean of the training rows"
        lines = listing(sheet.lines[i] for i in np.unique(rows))
        first = sheet.fault(rows[0], columns[ks[0]], problem)
        note = f"{first}. Check the units, and distrust the prediction on line {lines}."
        print(for_console(note), file=sys.stderr)


def _input_columns(sheet: Sheet, names: Sequence[str], model: MLP) -> list[int]:
    if not names and all(map(is_number, filter(None, sheet.header))):
        raise ValueError(f"{sheet.path} starts with numbers: add a header that names the columns")
    columns = [sheet.find(name) for name in names] or numeric_columns(sheet)
    if len(set(columns)) < len(columns):
        raise ValueError("--features names a column twice")
    if len(columns) != n_inputs(model):
        titles = listing(printable(sheet.header[j]) for j in columns)
        raise ValueError(
            f"the model takes {n_inputs(model)} input(s), not {len(columns)} ({titles}). "
            "Name their columns, in order, with --features"
        )
    return columns


def _predictions(
    model: MLP, encoding: Encoding | None, X: Array
) -> tuple[list[str], list[list[str]]]:
    """The titles of the new columns, and their cells. With no encoding these are raw outputs."""
    if encoding:
        decoded = encoding.decode(model.predict(encoding.inputs(X)))
        return [f"predicted_{encoding.target}"], [[str(answer)] for answer in decoded]
    outputs = model.predict(X).reshape(len(X), -1).tolist()
    titles = [f"output_{k}" for k in range(1, len(outputs[0]) + 1)]
    return titles, [list(map(str, row)) for row in outputs]


def _decimal_commas(sheet: Sheet, columns: Sequence[int]) -> bool:
    """Whether the file writes them. Where no input has a decimal mark, other columns may tell."""
    if sheet.delimiter == "," or any("." in row[j] for row in sheet.rows for j in columns):
        return False
    return any("," in cell and is_number(cell.strip()) for row in sheet.rows for cell in row)


def _inert(cell: str) -> str:
    """The cell, with an apostrophe in front if a spreadsheet would run it as a formula."""
    formula = cell.lstrip().startswith(("=", "+", "-", "@")) and not is_number(cell.strip())
    return f"'{cell}" if formula and len(cell.strip()) > 1 else cell
