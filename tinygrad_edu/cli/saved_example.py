"""`flow --model`: one example for a saved model, from the user's own units and class names."""

import argparse
from dataclasses import replace
from typing import Any

from ..data.encoding import check_encoding
from ..data.model_file import read_model
from ..nn import MLP
from ..support.text import count, listing, number, printable, vector
from . import flags
from .file_flags import refuse

Example = tuple[MLP, Any, Any, str]  # a model, x, y and a loss


def saved_example(args: argparse.Namespace) -> tuple[str, Example]:
    """The example as the model takes it, after words on how it was translated."""
    refuse(args, ("hidden", "outputs", "activation", "seed"), "a saved model")
    model, encoding = read_model(args.model)
    origin = f"The network in {args.model}"
    if encoding is None:
        if args.input is None or args.target is None:
            raise ValueError("--model needs an example: give both --input and --target")
        return origin, (model, args.input, numeric_target(args.target), args.loss or "squared")

    encoding = replace(encoding, loss=args.loss or encoding.loss)
    check_encoding(encoding, model)
    names, target = list(map(printable, encoding.features)), printable(encoding.target)
    if len(args.input or ()) != len(names):
        wanted = f"{count(len(names), 'number')} ({listing(names, most=20)})"
        raise ValueError(f"this model needs --input with {wanted}")
    if args.target is None:
        classes = f" ({listing(map(printable, encoding.classes))})" if encoding.classes else ""
        raise ValueError(f"this model needs --target with the example's {target}{classes}")
    x = encoding.inputs([args.input])[0]
    y = encoding.targets([args.target] if encoding.classes else numeric_target(args.target)).ravel()
    (answer,) = encoding.decode(model.predict([x]))
    prediction = printable(answer) if isinstance(answer, str) else number(answer, 4)
    given = listing(f"{name} = {number(value, 6)}" for name, value in zip(names, args.input))
    lines = [
        origin,
        f"It sees {given} as x = {vector(x)},",
        f"and {target} = {printable(args.target)} as y = {vector(y)}.",
        f"It predicts {target} = {prediction}.",
    ]
    return "\n".join(lines), (model, x, y, encoding.loss)


def numeric_target(text: str | None) -> list[float] | None:
    try:
        return None if text is None else flags.numbers(text)
    except argparse.ArgumentTypeError as error:
        raise ValueError(f"argument --target: {error}") from None
