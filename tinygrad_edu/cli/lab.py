"""Train a network on toy data or a CSV file, and write a page on which to watch it learn."""

import argparse
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..activations import ACTIVATIONS
from ..arrays import Array
from ..data.encoding import Encoding
from ..data.model_file import save
from ..data.table import TASKS, Split, Table, load_table
from ..data.toy import toy_data
from ..explain.diagnosis import diagnose
from ..losses import LOSSES
from ..nn import MLP
from ..optim import SGD, Adam
from ..page.lab import collapse_lab, lab
from ..text import count, listing, number, printable
from . import flags
from .file_flags import check_outputs, column_names, refuse
from .flags import say
from .recipes import TOYS, Recipe, recipe_for

_MOST_WEIGHTS = 200_000
_TABLE_FLAGS = ("target", "features", "task")
_RECIPE_FLAGS = ("hidden", "activation", "loss", "epochs", "batch_size", "weight_decay")


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    names = ", ".join(TOYS)
    add("data", nargs="?", default="moons", help=f"{names}, collapse, or FILE.csv (default: moons)")
    add("--out", default="lab.html", metavar="FILE", help="the page to write (default: lab.html)")
    add("--save", metavar="FILE", help="keep the trained model in this JSON file")
    add = parser.add_argument_group("a CSV file").add_argument
    add("--target", metavar="COLUMN", help="the column to predict")
    add("--features", type=column_names, metavar="A,B", help="inputs (default: numeric columns)")
    add("--task", choices=TASKS, help="what a numeric target is (default: guessed)")
    add = parser.add_argument_group("training (the defaults suit the data)").add_argument
    add("--hidden", type=flags.widths, metavar="8,8", help="hidden layer widths; 0 for none")
    add("--activation", choices=ACTIVATIONS, help="of the hidden units")
    add("--loss", choices=LOSSES)
    add("--optimizer", choices=["adam", "sgd"])
    add("--lr", type=_not_negative, help="the learning rate")
    add("--epochs", type=flags.whole, help="passes over the training rows")
    add("--batch-size", type=flags.whole, metavar="ROWS", help="rows per step")
    add("--weight-decay", type=_not_negative, metavar="DECAY", help="the pull of each weight to 0")
    add("--seed", type=flags.seed, help="for the data, the split, the weights and the batches")


def run(args: argparse.Namespace) -> int:
    check_outputs({"--out": args.out, "--save": args.save}, reads=[args.data])
    if args.data == "collapse":
        refuse(
            args, (*_TABLE_FLAGS, *_RECIPE_FLAGS, "optimizer", "lr", "seed"), "this fixed network"
        )
        (model, page), encoding = collapse_lab(), None
    else:
        seed = args.seed or 0
        title, recipe, (train, test, encoding) = _prepare(args, seed)
        model = _network(recipe, len(encoding.features), encoding.n_outputs, seed)
        kind, lr = (SGD, 0.1) if args.optimizer == "sgd" else (Adam, recipe.lr)
        lr = lr if args.lr is None else args.lr
        page = lab(
            model, *train, encoding.loss, validation=test, title=title, seed=seed,
            encoding=None if args.data in TOYS else encoding,
            optimizer=kind(model.parameters(), lr, weight_decay=recipe.weight_decay),
            epochs=recipe.epochs, batch_size=recipe.batch_size,
        )  # fmt: skip
        _report(model, Split(train, test, encoding), page.history.loss)
    if args.save:
        say(f"Wrote {save(model, args.save, encoding=encoding)}")
    say(f"Wrote {page.save_as(args.out)}: open it in a browser.")
    return 0


def _prepare(args: argparse.Namespace, seed: int) -> tuple[str, Recipe, Split]:
    """The data's title, its recipe with the user's changes, and its rows."""
    given = {name: value for name in _RECIPE_FLAGS if (value := getattr(args, name)) is not None}
    if args.data in TOYS:
        refuse(args, _TABLE_FLAGS, "toy data")
        title, n, recipe = TOYS[args.data]
        recipe = replace(recipe, **given)
        return title, recipe, _toy_split(args.data, n, recipe.loss or "squared", seed)
    if not Path(args.data).exists():
        raise ValueError(f"{args.data!r} is no file, and none of {', '.join(TOYS)}, collapse")
    if args.target is None:
        raise ValueError(f"say which column of {args.data} to predict, with --target COLUMN")
    table = load_table(args.data, args.target, args.features, task=args.task)
    recipe = replace(recipe_for(table), **given)
    say(*_summary(table))
    return Path(args.data).name, recipe, table.split(seed=seed, loss=recipe.loss)


def _toy_split(name: str, n: int, loss: str, seed: int) -> Split:
    """Toy data is not scaled, and its classes are named by the targets that the loss takes."""
    X, y = toy_data(name, n, seed)
    nin, signed = X.shape[1], loss in ("squared", "hinge")
    classes = None if name == "sine" else ["-1" if signed else "0", "1"]
    encoding = Encoding(["x1", "x2"][:nin], [0] * nin, [1] * nin, classes=classes, loss=loss)
    y, cut = 2 * y - 1 if classes and signed else y, 3 * n // 4
    return Split((X[:cut], y[:cut]), (X[cut:], y[cut:]), encoding)


def _network(recipe: Recipe, n_inputs: int, n_outputs: int, seed: int) -> MLP:
    widths = [*recipe.hidden, n_outputs]
    size = sum((nin + 1) * nout for nin, nout in zip([n_inputs, *widths], widths))
    if size > _MOST_WEIGHTS:
        raise ValueError(f"this network has {size:,} weights, and the limit is {_MOST_WEIGHTS:,}")
    init = "he" if "relu" in recipe.activation else "xavier"
    return MLP(n_inputs, widths, activation=recipe.activation, init=init, seed=seed)


def _summary(table: Table) -> list[str]:
    rows, target = len(table.y), printable(table.target)
    lines = [f"Kept {rows:,} of {count(rows + table.dropped, 'row')}"]
    lines[0] += f"; dropped {table.dropped:,} for a gap in a used column." if table.dropped else "."
    lines.append(f"Inputs: {listing(map(printable, table.features), most=20)}")
    if table.skipped:
        lines.append(f"Skipped, as not numeric: {listing(map(printable, table.skipped), most=20)}")
    if table.classes is None:
        return [*lines, f"Target: {target}, a number"]
    sizes = zip(table.classes, np.bincount(table.y.astype(int)))
    classes = listing((f"{printable(name)} ({size:,})" for name, size in sizes), most=20)
    return [*lines, f"Target: {target}, with the classes {classes}"]


def _report(model: MLP, split: Split, losses: list[float]) -> None:
    """The scores, and what is wrong with the network if it trained badly."""
    train, poor = _score(model, *split.train, split.encoding)
    test, _ = _score(model, *split.test, split.encoding)
    say(f"After {count(len(losses), 'epoch')}:", f"  train {train}", f"  test {test}")
    if poor and losses[-1] > 2 * losses[0]:
        say(f"The loss rose from {number(losses[0])} to {number(losses[-1])}: lower --lr.")
    findings = diagnose(model, *split.train, split.encoding.loss)
    if findings and (poor or any(finding.severity == "problem" for finding in findings)):
        say(*findings)
    elif poor:
        say(
            "No unit is at fault. For a closer fit, try more --hidden or --epochs, or another --lr."
        )


def _score(model: MLP, X: Array, y: Array, encoding: Encoding) -> tuple[str, bool]:
    """How well the model does on these rows, and whether that is poor."""
    predicted = encoding.decode(model.predict(X))
    if encoding.classes:
        right = int((encoding.targets(predicted) == y).reshape(len(y), -1).all(axis=1).sum())
        return (
            f"accuracy {100 * right / len(y):.1f} % ({right:,} of {len(y):,})",
            right < 0.9 * len(y),
        )
    truth = np.array(encoding.decode(y))
    error = math.hypot(*(predicted - truth)) / math.sqrt(len(y))
    return f"RMS error {number(error)}", bool(error > 0.5 * truth.std())


def _not_negative(text: str) -> float:
    values = flags.numbers(text)
    if len(values) > 1 or values[0] < 0:
        raise argparse.ArgumentTypeError(f"expected one number from 0, such as 0.01, not {text!r}")
    return values[0]
