"""What the commands share: a parser whose errors are one line, flag types, and printing."""

import argparse
import math
import re
from itertools import pairwise
from typing import Any, NoReturn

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


def say(*lines: object) -> None:
    print(for_console("\n".join(map(str, lines))), flush=True)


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
