"""Train a network on toy data or a CSV file, and write a page on which to watch it learn."""

import argparse
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..data.encoding import Encoding
from ..data.model_file import save
from ..data.table import Split
from ..nn import MLP
from ..nn.activations import ACTIVATIONS
from ..optim import SGD, Adam
from ..page.lab import Lab, collapse_lab, lab
from ..page.lab_setup import RATES
from ..page.page import SUFFIXES
from ..support.errors import NumericError
from ..support.named_losses import NAMED
from ..train import History
from . import flags, lab_table
from .file_flags import check_outputs, check_suffix, refuse
from .flags import say
from .lab_offer import offer
from .lab_report import report
from .recipes import TOYS, Recipe, recipe_for, toy_split

_MOST_WEIGHTS = 200_000
_LARGEST_LOSS = 1e30
_RECIPE_FLAGS = ("hidden", "activation", "loss", "epochs", "batch_size", "weight_decay")


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    names = ", ".join(TOYS)
    add("data", nargs="?", default="moons", help=f"{names}, collapse, or FILE.csv (default: moons)")
    add("--out", default="lab.html", metavar="FILE", help="the page to write (default: lab.html)")
    add("--save", metavar="FILE", help="keep the trained model in this JSON file")
    flags.add_notation(parser)
    lab_table.add_flags(parser)
    add = parser.add_argument_group("training (the defaults suit the data)").add_argument
    add("--hidden", type=flags.widths, metavar="8,8", help="hidden layer widths; 0 for none")
    add("--activation", choices=ACTIVATIONS, help="of the hidden units")
    add("--loss", choices=NAMED)
    add("--optimizer", choices=["adam", "sgd"])
    add("--lr", type=_not_negative, help="the learning rate")
    add("--epochs", type=flags.whole, help="passes over the training rows")
    add("--batch-size", type=flags.whole, metavar="ROWS", help="rows per step")
    add("--weight-decay", type=_not_negative, metavar="DECAY", help="the pull of each weight to 0")
    add("--seed", type=flags.seed, help="for the data, the split, the weights and the batches")


def run(args: argparse.Namespace) -> int:
    check_outputs({"--out": args.out, "--save": args.save}, reads=[args.data])
    check_suffix("--out", args.out, *SUFFIXES)
    check_suffix("--save", args.save, ".json")
    diverged = False
    if args.data == "collapse":
        refuse(
            args,
            (*lab_table.FLAGS, *_RECIPE_FLAGS, "optimizer", "lr", "seed"),
            "this fixed network",
        )
        (model, page), encoding = collapse_lab(), None
    else:
        seed = args.seed or 0
        title, recipe, split = _prepare(args, seed)
        encoding = split.encoding
        kind, lr = (SGD, RATES["sgd"]) if args.optimizer == "sgd" else (Adam, recipe.lr)
        lr = lr if args.lr is None else args.lr

        def train(**options: Any) -> tuple[MLP, Lab]:
            model = _network(recipe, split.encoding, seed)
            return model, lab(
                model, *split.train, split.encoding.loss, validation=split.test, title=title,
                encoding=None if args.data in TOYS else encoding, batch_size=recipe.batch_size,
                optimizer=kind(model.parameters(), lr, weight_decay=recipe.weight_decay),
                seed=seed, **options,
            )  # fmt: skip

        with warnings.catch_warnings():  # `report` says it, in terms of the flags
            warnings.filterwarnings("ignore", "training blew up")
            model, page = _while_drawable(train, recipe.epochs)
        offer(page, args, recipe)
        epochs = len(page.history.loss)
        cut_short = epochs < recipe.epochs
        diverged = report(model, split, epochs, page._losses, cut_short, recipe.weight_decay)
    if args.save and diverged:
        say(f"Did not write {args.save}: a model that diverged is of no use.")
    elif args.save:
        say(f"Wrote {save(model, args.save, encoding=encoding)}")
    say(f"Wrote {page.save_as(args.out)}: open it in a browser.")
    return 1 if args.save and diverged else 0


def _while_drawable(train: Callable[..., tuple[MLP, Lab]], epochs: int) -> tuple[MLP, Lab]:
    """The whole run or, if its loss outgrows the page, the same run again up to that moment."""
    with suppress(NumericError):
        model, page = train(epochs=epochs)
        if max(page._losses) < _LARGEST_LOSS:
            return model, page
    last = 0

    def too_large(history: History) -> bool:
        nonlocal last
        if history.loss[-1] < _LARGEST_LOSS:
            last = len(history.loss) - 1  # an epoch's loss vouches for the weights before it
        return history.loss[-1] >= _LARGEST_LOSS

    with suppress(NumericError):
        train(epochs=epochs, callback=too_large)
    return train(epochs=last)


def _prepare(args: argparse.Namespace, seed: int) -> tuple[str, Recipe, Split]:
    """The data's title, its recipe with the user's changes, and its rows."""
    given = {name: value for name in _RECIPE_FLAGS if (value := getattr(args, name)) is not None}
    if args.data in TOYS:
        refuse(args, lab_table.FLAGS, "toy data")
        title, n, recipe = TOYS[args.data]
        recipe = replace(recipe, **given)
        return title, recipe, toy_split(args.data, n, recipe.loss or "squared", seed)
    if not Path(args.data).exists():
        raise ValueError(f"{args.data!r} is no file, and none of {', '.join(TOYS)}, collapse")
    table = lab_table.read(args)
    recipe = replace(recipe_for(table), **given)
    _widths(recipe, table._encoding([0], recipe.loss))  # to refuse before the rows are scaled
    return Path(args.data).name, recipe, table.split(seed=seed, loss=recipe.loss)


def _widths(recipe: Recipe, encoding: Encoding) -> list[int]:
    widths = [len(encoding.features), *recipe.hidden, encoding.n_outputs]
    flags.check_size(widths, _MOST_WEIGHTS)
    return widths


def _network(recipe: Recipe, encoding: Encoding, seed: int) -> MLP:
    n_inputs, *widths = _widths(recipe, encoding)
    init = "he" if "relu" in recipe.activation else "xavier"
    return MLP(n_inputs, widths, activation=recipe.activation, init=init, seed=seed)


def _not_negative(text: str) -> float:
    values = flags.numbers(text)
    if len(values) > 1 or values[0] < 0:
        raise argparse.ArgumentTypeError(f"expected one number from 0, such as 0.01, not {text!r}")
    return values[0]
