"""The marks by a teacher's steps, which find the student's names as they would in the notebook."""

import ast
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from ...foreign.errors import describe
from ...support.randomness import keeping_random_state
from ...support.text import listing, printable
from ..steps.attempt import StepRow, Work, attempt
from ..steps.check_steps import WORDS, StepsReport
from ..steps.steps_file import StepsFile
from .classes import Found
from .guard import limit_met
from .loader import NotLoaded, Submission
from .result import Result
from .slicer import binds
from .statements import Statement, Unreadable


def mark_steps(submission: Submission, file: StepsFile, keep: Callable[[Result], object]) -> Result:
    """The work is the file that defines most of what the steps ask for. No guess breaks a tie."""
    paths, submission.keeps_state = _fullest(submission, file.words), True
    keep = keep if len(paths) == 1 else lambda result: None
    reports = {path: _report(submission, path, file, keep) for path in paths}
    begun = [path for path in paths if _is_begun(reports[path], file)] or paths[:1]
    names = [printable(submission.shown(path), 80) for path in begun]
    if len({tuple(row.points for row in reports[path].rows) for path in begun}) > 1:
        raise Unreadable(f"{listing(names)} get different marks. --file chooses")
    result = result_of(reports[begun[0]], _unread(submission.files[begun[0]]))
    chose = f"{names[0]} was marked, of several files" if len(submission.chosen) > 1 else ""
    return result.noting(chose, *submission.problems.values())


def result_of(report: StepsReport, last_words: str = "") -> Result:
    statuses = {row.name: row.status for row in report.rows}
    verdict = "passed" if report.ok else "error" if "unchecked" in statuses.values() else "failed"
    summary = [report._total()]
    for status in "wrong", "missing", "unchecked":
        if names := [name for name in statuses if statuses[name] == status]:
            summary.append(f"{WORDS[status]}: {listing(names)}")
    feedback = {row.name: str(row.feedback) for row in report.rows}
    return Result(
        verdict, "; ".join(summary), report._text() + last_words, statuses, feedback=feedback
    )


def _fullest(submission: Submission, words: set[str]) -> list[Path]:
    readable = [path for path in submission.chosen if path in submission.files]
    counts = {path: len(_defined(submission.files[path]) & words) for path in readable}
    if not any(counts.values()):  # the real work may be what cannot be read
        errors = (s.error for path in readable for s in submission.files[path] if s.error)
        if problem := next(iter([*submission.problems.values(), *map(describe, errors)]), ""):
            raise Unreadable(problem)
    return [path for path in readable if counts[path] == max(counts.values())]


def _defined(statements: list[Statement]) -> set[str]:
    own = (s.node for s in statements if not isinstance(s.node, ast.Import | ast.ImportFrom))
    return {name for node in own for name in binds(node)}


def _is_begun(report: StepsReport, file: StepsFile) -> bool:
    return any(
        step.points and row.status != "missing" for step, row in zip(file.steps, report.rows)
    )


def _report(
    submission: Submission, path: Path, file: StepsFile, keep: Callable[[Result], object]
) -> StepsReport:
    work = Work(cache(partial(_find, submission, path)))
    stuck = "This step or an earlier one ran out of time: is there an endless loop?"
    report = StepsReport(file.steps, [StepRow(s.name, "unchecked", 0, stuck) for s in file.steps])
    for k, step in enumerate(file.steps):
        keep(result_of(report))
        try:
            report.rows[k] = attempt(step, work)
            trouble = limit_met([report.rows[k].feedback])
        except NotLoaded as error:
            trouble = str(error)
        if trouble:
            report.rows[k] = StepRow(step.name, "unchecked", 0, f"It could not be run: {trouble}")
    return report


def _find(submission: Submission, main: Path, name: str) -> Any:
    """In the main file, or else in the one other file that defines it."""
    statements, paths = submission.files[main], [main]
    if not any(name in binds(s.node) or name in s.words for s in statements):
        paths = [path for path, others in submission.files.items() if name in _defined(others)]
    if not paths:
        raise KeyError(name)
    if len(paths) > 1:
        raise NotLoaded(f"{listing(map(submission.shown, paths))} each define {name}")
    try:
        with keeping_random_state():  # in the notebook, this ran before the step
            return submission.load(Found(name, paths[0]))
    except Unreadable as error:
        raise NotLoaded(str(error)) from None


def _unread(statements: list[Statement]) -> str:
    errors = dict.fromkeys(describe(s.error) for s in statements if s.error)
    return "".join(f"\n\nThis code could not be read, and was left out: {e}" for e in errors)
