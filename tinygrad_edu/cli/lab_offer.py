"""What the command adds to its page: the way to call it again, and the other toy sets."""

import argparse
import csv
import io
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..page.lab import Lab
from ..page.lab_setup import RATES
from ..page.lab_source import source
from . import lab_table
from .recipes import TOYS, Recipe, toy_split


def offer(page: Lab, args: argparse.Namespace, recipe: Recipe) -> None:
    data, words = page._data, ["tinygrad-edu", "lab"]
    data["setup"]["epochs"] = recipe.epochs  # though a run that diverged took fewer
    if args.data in TOYS:
        data["setup"]["data"] = args.data
        data["sources"] = {name: _toy(name, args.seed or 0) for name in TOYS}
    else:
        words.append(Path(args.data).name)  # a page is handed out, and a folder's name is private
        for flag in lab_table.FLAGS:
            words += _as_typed(flag, getattr(args, flag))
    data["command"] = shlex.join(words)


def _toy(name: str, seed: int) -> dict[str, Any]:
    title, n, recipe = TOYS[name]
    split = toy_split(name, n, "squared", seed)
    sets = [(X, y.reshape(-1, 1)) for X, y in (split.train, split.test)]
    setup = {
        "data": name, "hidden": recipe.hidden, "activation": recipe.activation, "loss": "squared",
        "optimizer": "adam", "lr": recipe.lr, "epochs": recipe.epochs,
        "batch-size": recipe.batch_size, "weight-decay": recipe.weight_decay,
    }  # fmt: skip
    return source(sets, 1, "squared", None, title) | {
        "encoding": asdict(split.encoding),
        "setup": setup,
        "rates": RATES | {"adam": recipe.lr},
    }


def _as_typed(flag: str, value: object) -> list[str]:
    if value is None:
        return []
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    if isinstance(value, list):
        csv.writer(line := io.StringIO(), lineterminator="").writerow(value)
        value = line.getvalue()
    return [f"--{flag}={value}"] if str(value).startswith("-") else [f"--{flag}", str(value)]
