"""Apply a saved model to the rows of a CSV file, and write them out with their predictions."""

import argparse
import csv
import io
import sys
from collections.abc import Sequence
from itertools import chain

import numpy as np

from ..arrays import Array
from ..data.cells import is_number, numeric_columns, read_numbers
from ..data.encoding import Encoding
from ..data.model_file import read_model
from ..data.sheet import Sheet, read_sheet
from ..files import write_file
from ..nn import MLP, n_inputs
from ..text import count, for_console, listing, printable
from . import flags
from .file_flags import check_outputs, column_names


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
        raise sheet.no_whole_row(columns, X)

    titles, predictions = _predictions(model, encoding, X[whole])
    if sheet.delimiter == ";" and not (encoding and encoding.classes) and _decimal_commas(sheet):
        predictions = [[cell.replace(".", ",") for cell in row] for row in predictions]
    answers = iter(predictions)
    rows = (
        row + (next(answers) if ok else [""] * len(titles)) for row, ok in zip(sheet.rows, whole)
    )
    text = io.StringIO()
    writer = csv.writer(text, delimiter=sheet.delimiter)
    writer.writerows(map(_inert, row) for row in chain([sheet.header + titles], rows))

    content = text.getvalue().encode("utf-8", "replace")
    if args.out:
        flags.say(f"Wrote {count(len(whole), 'row')} to {write_file(args.out, content)}")
    else:  # as bytes, so that a redirected file is UTF-8 whatever the console's encoding
        sys.stdout.buffer.write(content)
    if gaps := [line for line, ok in zip(sheet.lines, whole) if not ok]:
        note = f"No prediction for {count(len(gaps), 'row')} with a gap, on line {listing(gaps)}."
        print(for_console(note), file=sys.stderr)
    return 0


def _input_columns(sheet: Sheet, names: Sequence[str], model: MLP) -> list[int]:
    if not names and all(map(is_number, filter(None, sheet.header))):
        raise ValueError(f"{sheet.path} starts with numbers: add a header that names the columns")
    columns = [sheet.find(name) for name in names] or numeric_columns(sheet)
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


def _decimal_commas(sheet: Sheet) -> bool:
    return any("," in cell and is_number(cell.strip()) for row in sheet.rows for cell in row)


def _inert(cell: str) -> str:
    """The cell, with an apostrophe in front if a spreadsheet would run it as a formula."""
    formula = cell.lstrip().startswith(("=", "+", "-", "@")) and not is_number(cell.strip())
    return f"'{cell}" if formula and len(cell.strip()) > 1 else cell
