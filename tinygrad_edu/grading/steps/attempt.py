"""One step on one student's work. An error counts against them only if their code raised it."""

import builtins
import io
import random
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from types import FrameType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from ...check.slip import Slip
from ...foreign.errors import describe
from ...support.randomness import keeping_random_state
from ...support.text import printable
from ..feedback import Report
from .steps_file import TEACHERS, Step


class StepRow(NamedTuple):
    name: str
    status: str  # "ok", "wrong", "missing" or "unchecked"
    points: float  # that were earned
    feedback: object = ""  # text, a slip or a report


class Work:
    """The student's names, as attributes. `find` raises a KeyError for one that they lack."""

    def __init__(self, find: Callable[[str], Any]) -> None:
        self._find = find

    def __getattr__(self, name: str) -> Any:
        try:
            thing = self._find(name)
        except KeyError:
            raise NotImplementedError(f"There is no {name} yet.") from None
        if isinstance(thing, type | FunctionType):
            module = sys.modules.get(thing.__module__)  # "builtins" if it was made by exec
            if module and module is not builtins and _is_installed(vars(module)):
                home = thing.__module__.partition(".")[0]
                raise NotImplementedError(f"{name} comes from {home}, and is not your own.")
        return thing


def attempt(step: Step, work: Work) -> StepRow:
    try:
        status, feedback = _read(run_quietly(step, work))
    except (Exception, SystemExit) as error:
        status, feedback = _blame(error)
    if isinstance(feedback, str):  # an address says nothing, and differs from run to run
        feedback = re.sub(r"<(?:\w+\.)*(\w+) object at 0x\w+>", r"a \1", feedback)
    return StepRow(step.name, status, step.points * (status == "ok"), feedback)


def run_quietly(step: Step, work: Work) -> object:
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(), keeping_random_state():
        warnings.simplefilter("ignore")
        random.seed(0)  # so that the notebook and the marker see the same
        np.random.seed(0)
        return step.check(work)


def _read(answer: object) -> tuple[str, object]:
    if isinstance(answer, bool | np.bool_):
        return ("ok", "") if answer else ("wrong", "The result is not the right one.")
    if isinstance(answer, Report):
        return ("ok", "") if answer.ok else (_status_of(answer.slips), answer)
    if hasattr(answer, "ok"):  # from gradcheck or compare
        return ("ok", "") if answer else ("wrong", answer)
    return "unchecked", f"The step gave {printable(repr(answer))}, and no report, True or False."


def _status_of(slips: list[Slip]) -> str:
    kinds = {slip.kind for slip in slips}
    return "wrong" if kinds - {"missing", "unchecked"} else min(kinds)


def _blame(error: BaseException) -> tuple[str, object]:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    theirs = [frame for frame in frames if _is_theirs(frame)]
    if isinstance(error, NotImplementedError):
        return "missing", f"{_name_of(theirs[-1])} is still to be written." if theirs else str(
            error
        )
    if theirs:
        return "wrong", f"It crashes with {describe(error)}"
    if not isinstance(error, AssertionError):
        doubt = "The fault may lie in the step, or in what your code gave it: ask your teacher."
        return "unchecked", f"The step itself stopped with {describe(error)}\n{doubt}"
    told = error.args[0] if error.args else _last_line(error)
    return _status_of([told]) if isinstance(told, Slip) else "wrong", told


def _last_line(error: BaseException) -> str:
    return f"This does not hold: {traceback.extract_tb(error.__traceback__)[-1].line}"


def _name_of(frame: FrameType) -> str:
    name = frame.f_code.co_name
    in_a_class = name not in frame.f_globals and "self" in frame.f_locals
    return f"{type(frame.f_locals['self']).__name__}.{name}" if in_a_class else name


def _is_theirs(frame: FrameType) -> bool:
    return TEACHERS not in frame.f_globals and not _is_installed(frame.f_globals)


def _is_installed(variables: Mapping[str, Any]) -> bool:
    """Whether these are the variables of a library's module."""
    package, file = variables.get("__name__", "").partition(".")[0], str(variables.get("__file__"))
    in_library = "site-packages" in file or "dist-packages" in file
    return in_library or package == "tinygrad_edu" or package in sys.stdlib_module_names
