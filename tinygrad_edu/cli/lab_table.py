"""`lab FILE.csv`: the flags that say how to read the table."""

import argparse

from ..data.table import TASKS, Table, load_table
from .file_flags import add_reading_flags, column_names
from .flags import say
from .lab_report import summary

FLAGS = ("target", "features", "task", "categories", "ignore", "charset", "header")


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a CSV file").add_argument
    add("--target", metavar="COLUMN", help="the column to predict")
    add("--features", type=column_names, metavar="A,B", help="inputs (default: numeric columns)")
    add("--categories", action="store_const", const=True, help="use columns of text too, one-hot")
    add("--ignore", type=column_names, action="extend", metavar="A,B", help="columns to leave out")
    add("--task", choices=TASKS, help="what a numeric target is (default: guessed)")
    add_reading_flags(add)


def read(args: argparse.Namespace) -> Table:
    """Load the table, and say what was taken from it."""
    if args.target is None:
        raise ValueError(f"say which column of {args.data} to predict, with --target COLUMN")
    table = load_table(
        args.data,
        args.target,
        args.features,
        task=args.task,
        categories=bool(args.categories),
        ignore=args.ignore or (),
        charset=args.charset or "utf-8",
        header=args.header,
    )
    say(*summary(table))
    return table
