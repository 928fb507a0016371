"""`lab FILE.csv`: the flags that say how to read the table."""

import argparse

from ..data.table import TASKS, Table, load_table
from .file_flags import column_names
from .flags import say
from .lab_report import summary

FLAGS = ("target", "features", "task")


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a CSV file").add_argument
    add("--target", metavar="COLUMN", help="the column to predict")
    add("--features", type=column_names, metavar="A,B", help="inputs (default: numeric columns)")
    add("--task", choices=TASKS, help="what a numeric target is (default: guessed)")


def read(args: argparse.Namespace) -> Table:
    """Load the table, and say what was taken from it."""
    if args.target is None:
        raise ValueError(f"say which column of {args.data} to predict, with --target COLUMN")
    table = load_table(args.data, args.target, args.features, task=args.task)
    say(*summary(table))
    return table
