"""Two things can go wrong with someone else's code: it raises an error, or we cannot read it."""

import io
import os
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import numpy as np

from ..support.randomness import keeping_random_state
from ..support.text import printable

OUR_LINES = "<check_engine>"  # where a traceback says that the lines stand which we wrote for them
_OURS = OUR_LINES, "<frozen", f"{Path(__file__).parents[1]}{os.sep}"


class ReadError(TypeError):
    """We cannot read it, or do not know how to call it. That is no bug of theirs."""


class HoldsArrayError(ReadError):
    """A node holds an array, where one number is wanted."""


class TheirError(Exception):
    """Carries an error from their code to the report. Its text names their line."""

    def __init__(self, error: Exception) -> None:
        super().__init__(describe(error))
        self.error, self.line = error, _their_line(error)

    @property
    def in_one_line(self) -> str:
        return " ".join(str(self).split())


@contextmanager
def their_code() -> Iterator[None]:
    """Whatever the block raises comes out as a TheirError."""
    try:
        yield
    except (TheirError, ReadError):
        raise
    except Exception as error:
        raise TheirError(error) from error


@contextmanager
def quietly() -> Iterator[None]:
    """A trial of their code prints nothing, warns of nothing, and draws no random number."""
    with redirect_stdout(io.StringIO()), keeping_random_state(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with np.errstate(all="ignore"):
            yield


def describe(error: BaseException) -> str:
    if isinstance(error, TheirError):
        return str(error)
    words = f"{type(error).__name__}: {printable(error, 200)}".removesuffix(": ")
    if not (frame := _their_line(error)):
        return words
    source = f": {printable(frame.line, 120)}" if frame.line else ""
    return f"{words}\nin {frame.name}, line {frame.lineno}{source}"


def _their_line(error: BaseException) -> traceback.FrameSummary | None:
    """The last line of the student's own that the error passed."""
    passed = traceback.extract_tb(error.__traceback__)
    frames = [f for f in passed if not f.filename.startswith(_OURS) and f.name != "__exit__"]
    own = [f for f in frames if not f.filename.startswith((sys.prefix, sys.base_prefix))] or frames
    return own[-1] if own and not isinstance(error, SyntaxError) else None
