"""`flow --model`: one example for a saved model, from the user's own units and class names."""

import argparse
from dataclasses import replace
from typing import Any

from ..data.categories import GAP
from ..data.encoding import Encoding, check_encoding
from ..data.model_file import read_model
from ..nn import MLP
from ..support.text import count, listing, number, printable, vector
from . import flags
from .file_flags import column_names, refuse

Example = tuple[MLP, Any, Any, str]  # a model, x, y and a loss


def saved_example(args: argparse.Namespace) -> tuple[str, Example]:
    """The example as the model takes it, after words on how it was translated."""
    refuse(args, ("hidden", "outputs", "activation", "seed"), "a saved model")
    model, encoding = read_model(args.model)
    origin = f"The network in {args.model}"
    if encoding is None:
        if args.input is None or args.target is None:
            raise ValueError("--model needs an example: give both --input and --target")
        x, y = numbers_of(args, "input"), numbers_of(args, "target")
        return origin, (model, x, y, args.loss or "squared")

    encoding = replace(encoding, loss=args.loss or encoding.loss)
    check_encoding(encoding, model)
    row, target = _row(args, encoding), printable(encoding.target)
    if args.target is None:
        classes = f" ({listing(map(printable, encoding.classes))})" if encoding.classes else ""
        raise ValueError(f"this model needs --target with the example's {target}{classes}")
    seen = encoding.inputs([row])[0]
    goal = encoding.targets(
        [args.target] if encoding.classes else numbers_of(args, "target")
    ).ravel()
    (answer,) = encoding.decode(model.predict([seen]))
    prediction = printable(answer) if isinstance(answer, str) else number(answer, 4)
    shown = [printable(cell) or GAP if isinstance(cell, str) else number(cell, 6) for cell in row]
    given = listing(f"{printable(name)} = {cell}" for name, cell in zip(encoding.columns, shown))
    lines = [
        origin,
        f"It sees {given} as x = {vector(seen)},",
        f"and {target} = {printable(args.target)} as y = {vector(goal)}.",
        f"It predicts {target} = {prediction}.",
    ]
    return "\n".join(lines), (model, seen, goal, encoding.loss)


def _row(args: argparse.Namespace, encoding: Encoding) -> list[str | float]:
    """--input, with a name for each category and a number for each other column."""
    cells, columns, named = column_names(args.input or ""), encoding.columns, encoding.categories
    if len(cells) != len(columns):
        wanted = count(len(columns), "value" if named else "number")
        titles = [f"{c}: {' or '.join(named[c])}" if c in named else c for c in columns]
        listed = listing((printable(title, 80) for title in titles), most=20)
        raise ValueError(f"this model needs --input with {wanted} ({listed})")
    row: list[str | float] = []
    for column, cell in zip(columns, cells):
        row += [cell] if column in named else _numbers(cell, f"--input, {printable(column)}")
    return row


def numbers_of(args: argparse.Namespace, flag: str) -> list[float] | None:
    text = getattr(args, flag)
    return None if text is None else _numbers(text, f"--{flag}")


def _numbers(text: str, flag: str) -> list[float]:
    try:
        return flags.numbers(text)
    except argparse.ArgumentTypeError as error:
        raise ValueError(f"argument {flag}: {error}") from None
