"""Flags of the commands that read files: column names, and checks made before any work."""

import argparse
import csv
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path


def column_names(text: str) -> list[str]:
    """As in a,b. A name that holds a comma goes in double quotes."""
    return [
        name.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for name in row
    ]


def add_reading_flags(add: Callable[..., object]) -> None:
    """How to read a CSV file. Like any flag that is not given, each is None by default."""
    add("--charset", metavar="NAME", help="its character set, such as cp1252 (default: utf-8)")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether a row names the columns; with none, they are 1, 2, 3 and so on",
    )


def check_outputs(outputs: Mapping[str, str | None], reads: Sequence[str]) -> None:
    """Each flag's path must be writable, and neither an input nor another flag's path."""
    taken = {Path(path).resolve(): "an input" for path in reads if Path(path).is_file()}
    for flag, path in outputs.items():
        if path is None:
            continue
        target = Path(path).resolve()
        for other, role in taken.items():
            if target == other or (target.exists() and other.exists() and target.samefile(other)):
                raise ValueError(f"{flag} {path} would overwrite {role}: give another name")
        if path.endswith(("/", os.sep)) or (target.exists() and not target.is_file()):
            raise ValueError(f"{flag} needs the name of a file, which {path!r} is not")
        folder = next(parent for parent in target.parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise ValueError(f"{flag} {path} cannot be written: {folder} is no writable folder")
        taken[target] = f"the file of {flag}"


def check_suffix(flag: str, path: str | None, *suffixes: str) -> None:
    """So that a slip cannot overwrite a file of another kind."""
    if path is not None and not path.lower().endswith(suffixes):
        raise ValueError(f"{flag} needs a name that ends in {' or '.join(suffixes)}, not {path!r}")


def refuse(args: argparse.Namespace, names: Sequence[str], what: str) -> None:
    """Raise if one of these flags was given, since it would be ignored."""
    for name in names:
        if getattr(args, name) is not None:
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {what}")
