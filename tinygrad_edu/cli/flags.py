"""What the commands share: a parser whose errors are one line, flag types, and printing."""

import argparse
import errno
import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NoReturn, TextIO

from ..support.symbols import NOTATIONS
from ..support.text import for_console


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        # argparse takes "-1" for a value, but "-1,0" and "-1e-3" for unknown flags.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {' '.join(message.split())}\n")

    def format_help(self) -> str:
        return for_console(super().format_help())


def add_notation(parser: argparse.ArgumentParser) -> None:
    words = "layers as W₁ and h₁, or as W⁽¹⁾ and a⁽¹⁾; default: subscript"
    parser.add_argument("--notation", choices=NOTATIONS, help=words)


def say(*lines: object, file: TextIO | None = None) -> None:
    """Print. If the reader has left, as `| head` does, the command still writes its files."""
    try:
        with writing_to_a_pipe():
            print(for_console("\n".join(map(str, lines))), file=file, flush=True)
    except BrokenPipeError:
        discard(file or sys.stdout)


@contextmanager
def writing_to_a_pipe() -> Iterator[None]:
    """A pipe whose reader has left is a BrokenPipeError, though Windows gives EINVAL for it."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.EINVAL:
            raise BrokenPipeError from error
        raise


def discard(stream: TextIO) -> None:
    """Send what is yet to be written nowhere, or Python would fail at it once more on exit."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def check_size(sizes: list[int], most: int) -> None:
    """Refuse a network with these layer sizes, inputs first, before time goes into making it."""
    size = sum((nin + 1) * nout for nin, nout in pairwise(sizes))
    if size > most:
        raise ValueError(f"this network has {size:,} weights, and the limit is {most:,}")


def numbers(text: str) -> list[float]:
    try:
        values = [float(part) for part in text.replace("−", "-").split(",")]
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)):
        raise argparse.ArgumentTypeError(f"expected numbers such as 1,-0.5 but got {text!r}")
    return values


def whole(text: str, least: int = 1) -> int:
    if not text.strip().isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"expected a whole number from {least} but got {text!r}")
    return int(text)


def seed(text: str) -> int:
    return whole(text, least=0)


def widths(text: str) -> list[int]:
    """Hidden layers, as in 8,8. For none: 0."""
    return [] if text.strip() in ("", "0") else [whole(part) for part in text.split(",")]
