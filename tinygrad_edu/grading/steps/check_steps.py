"""`check_steps`: an assignment's steps on a student's work, as the marker will run them."""

import html
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NoReturn

from ...support.files import PathLike
from ...support.text import Printed, listing
from .attempt import StepRow, Work, attempt, run_quietly
from .steps_file import Step, StepsFile, fault_in, load_steps

WORDS = {"ok": "ok", "wrong": "wrong", "missing": "not finished", "unchecked": "not checked"}


def check_steps(
    steps: PathLike, work: Mapping[str, Any] | ModuleType, only: str | None = None
) -> "StepsReport":
    """Run the steps of a file such as "steps.py" on your `globals()`: all, or `only` one."""
    listed = load_steps(steps).steps
    if not (chosen := [step for step in listed if only in (None, step.name)]):
        raise ValueError(f"there is no step {only!r}, only {listing((s.name for s in listed), 30)}")
    return report_on(chosen, vars(work) if isinstance(work, ModuleType) else work)


def report_on(steps: list[Step], variables: Mapping[str, Any]) -> "StepsReport":
    work = Work(variables.__getitem__)
    return StepsReport(steps, [attempt(step, work) for step in steps])


@dataclass(repr=False)
class StepsReport(Printed):
    _steps: list[Step]
    rows: list[StepRow]

    @property
    def points(self) -> float:
        return sum(row.points for row in self.rows)

    @property
    def ok(self) -> bool:
        return all(row.status == "ok" for row in self.rows)

    def __bool__(self) -> bool:
        return self.ok

    def _total(self) -> str:
        return _points(self.points, sum(step.points for step in self._steps))

    def _parts(self) -> Iterator[tuple[str, object]]:
        """A heading and the feedback for each step. A long one is told only once."""
        told = dict[str, str]()
        for step, row in zip(self._steps, self.rows):
            text = str(row.feedback)
            first = told.setdefault(text, row.name) if len(text) > 80 else row.name
            feedback = row.feedback if first == row.name else f'See "{first}".'
            points = f" ({_points(row.points, step.points)})" if step.points else ""
            yield f"{row.name}: {WORDS[row.status]}{points}", feedback
        if len(self.rows) > 1:
            yield f"In all: {self._total()}.", ""

    def _text(self) -> str:
        blocks = (
            f"{heading}\n{textwrap.indent(text, '    ')}\n"
            if (text := _wrapped(feedback))
            else heading
            for heading, feedback in self._parts()
        )
        return "\n".join(blocks).rstrip()

    def _repr_html_(self) -> str:
        return "".join(
            f'<p style="margin:0.4em 0"><b>{html.escape(heading)}</b></p>'
            f'<div style="margin-left:1.5em">{_as_html(feedback)}</div>'
            for heading, feedback in self._parts()
        )


def _points(earned: float, most: float) -> str:
    return f"{earned:g} of {most:g} point{'s' * (most != 1)}"


def _wrapped(feedback: object) -> str:
    if not isinstance(feedback, str):
        return str(feedback)
    return "\n".join(textwrap.fill(line, 80) for line in feedback.splitlines())


def _as_html(feedback: object) -> str:
    if rich := getattr(feedback, "_repr_html_", None):
        return str(rich())
    return f'<div style="white-space:pre-wrap">{html.escape(str(feedback))}</div>'


def tried_out(path: PathLike) -> StepsFile:
    """Load the steps, and run each on work of which nothing is written, to meet its own faults."""
    file = load_steps(path)
    for step in file.steps:
        try:
            run_quietly(step, Work(lambda name: _Unwritten()))
        except (NotImplementedError, AssertionError):
            continue
        except Exception as error:
            if _Unwritten.__name__ not in str(error):
                raise ValueError(fault_in(path, error)) from None
    return file


class _Unwritten:
    """Any use of it is refused, as that of a starter's stub is."""

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise NotImplementedError

    __getattr__ = __iter__ = __getitem__ = __len__ = __float__ = __index__ = __call__
    __instancecheck__ = __call__
