"""Mark one student's work, or a whole class's. This runs their code, in no sandbox."""

import argparse
import ast
import math
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..foreign.expressions import OPS
from ..foreign.roles import USUAL
from ..grading.engine.check_engine import checked_ops
from ..grading.steps.check_steps import report_on, tried_out
from ..grading.steps.steps_file import StepsFile
from ..grading.submissions.mark_engine import NO_BUG
from ..grading.submissions.mark_steps import result_of
from ..grading.submissions.result import Job, Result
from ..grading.submissions.runner import Runner, cores
from ..grading.submissions.students import students
from ..support.text import count, printable
from . import flags
from .check_outputs import (
    OWN_COLUMNS,
    Scheme,
    labelled,
    unlabelled,
    write_csv,
    write_gradescope,
    write_reports,
)
from .file_flags import check_outputs, check_suffix, refuse
from .flags import say

_BESIDE_OPS = "backward", "network"  # what --require takes, and check_engine does not
_WARNING = "Their code is guarded against accidents, but this is no sandbox."


class _Terminated(KeyboardInterrupt):
    """With the number of the signal."""


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 if everyone passes, 1 if not, 2 on an error of this command."
    add = parser.add_argument
    add("path", type=Path, help="a .py file, a notebook, or a folder or ZIP of a class's work")
    group = parser.add_mutually_exclusive_group().add_argument
    group("--one", action="store_true", help="the folder or ZIP is one student's work")
    group("--depth", type=flags.whole, metavar="N", help="each student's lies N levels down in it")
    add("--steps", type=Path, metavar="FILE", help="mark by its steps (default: their Value class)")
    add("--file", metavar="PATTERN", help='which of their files to mark, as in "engine*"')
    add("--class", dest="name", metavar="NAME", help="default: the most complete engine")
    add("--require", metavar="tanh=2,exp", help="what must be there, and its points")
    add("--network", metavar='"Net(3, 4, 1)"', help="how to make their network (default: guess)")
    add("--inputs", type=flags.whole, metavar="N", help="how many inputs it takes (default: guess)")
    add("--csv", metavar="FILE", help="write a row of marks for each submission")
    add("--reports", metavar="DIR", help="write a file of feedback for each submission")
    add("--gradescope", metavar="FILE", help="write Gradescope's results.json")
    add("--timeout", type=flags.whole, default=20, metavar="S", help="seconds each (default: 20)")
    add("--jobs", type=flags.whole, metavar="N", help="how many run at once (default: all cores)")
    names = parser.add_argument_group("attributes of the class that have unusual names")
    for role, usual in USUAL.items():
        names.add_argument(f"--{role}", metavar="NAME", help=f"in place of {usual[0]}")


def run(args: argparse.Namespace) -> int:
    check_outputs({"--gradescope": args.gradescope}, reads=[])
    check_suffix("--gradescope", args.gradescope, ".json")
    scheme = Scheme([], lambda result: {})
    try:
        steps = _steps(args) if args.steps else None
        points = _points(args.require or "")
        scheme = _scheme_of_steps(steps) if steps else _scheme(points)
        is_ours = _outputs(args)
        if steps and steps.read_work:
            return _mark_answers(steps.read_work(args.path), steps, args, scheme)
        job = _job(args, [*points])
        works, how = students(args.path, args.one, args.depth, is_ours)
    except (ValueError, OSError) as error:
        if args.gradescope:  # without the file, a student would read that the autograder failed
            result = replace(Result.not_checked(str(error)), name=args.path.name)
            write_gradescope(Path(args.gradescope), [result], scheme)
        raise
    return _mark_code(Runner(works, job, args.timeout), how, args, scheme)


def _mark_code(runner: Runner, how: str, args: argparse.Namespace, scheme: Scheme) -> int:
    try:
        with _signals_as_interrupts(), closing(runner.run(args.jobs or cores())) as results:
            if how:
                say(how, _WARNING, file=sys.stderr)
                _show_class(results, len(runner.works))
            else:
                _show_one(next(results))
    except KeyboardInterrupt as stop:
        _write(runner.results, args, scheme, label="partial")
        return 128 + (stop.args[0] if isinstance(stop, _Terminated) else signal.SIGINT)
    return _write(runner.results, args, scheme)


def _mark_answers(
    answers: dict[str, dict[str, Any]], steps: StepsFile, args: argparse.Namespace, scheme: Scheme
) -> int:
    """Answers that are no code need no process of their own."""
    results = [
        replace(result_of(report_on(steps.steps, given)), name=student)
        for student, given in answers.items()
    ]
    _show_class(results, len(results))
    return _write(results, args, scheme)


def _job(args: argparse.Namespace, required: list[str]) -> Job:
    names = {role: name for role in USUAL if (name := getattr(args, role))}
    steps = args.steps and str(args.steps.resolve())
    return Job(args.name, args.file, required, names, _call(args.network), args.inputs, steps)


def _steps(args: argparse.Namespace) -> StepsFile:
    if args.name:
        raise ValueError("--class does not apply to --steps")
    refuse(args, ["require", "network", "inputs", *USUAL], "--steps")
    file = tried_out(args.steps)
    if taken := OWN_COLUMNS & {step.name for step in file.steps}:
        raise ValueError(f"{args.steps}: a step is named {min(taken)!r}, as another column is")
    return file


def _scheme_of_steps(file: StepsFile) -> Scheme:
    points = {step.name: step.points for step in file.steps}
    return Scheme([*points], lambda result: points, in_points=True)


def _scheme(required: dict[str, float]) -> Scheme:
    """Points for each op that is required (if none is, written), and one for having no bug."""

    def worth(result: Result) -> dict[str, float]:
        written = [op for op in OPS if result.statuses.get(op, "missing") != "missing"]
        ops = [word for word in required if word in OPS] or written
        return dict.fromkeys(["backward", "+", "*", *ops, NO_BUG], 1.0) | required

    return Scheme(["backward", *OPS, "arrays", "network"], worth)


def _points(require: str) -> dict[str, float]:
    points = {}
    for item in filter(str.strip, require.split(",")):
        word, equals, worth = (part.strip().lower() for part in item.partition("="))
        (word,) = [word] if word in _BESIDE_OPS else checked_ops([word or item])
        try:
            points[word] = float(worth) if equals else 1
        except ValueError:
            points[word] = math.nan
        if not 0 <= points[word] < math.inf:
            raise ValueError(f"--require needs points from 0 up, as in tanh=2, but got {item!r}")
    return points


def _outputs(args: argparse.Namespace) -> Callable[[Path], bool]:
    """Check the paths, and return what tells the files of this and of earlier runs."""
    check_outputs({"--csv": args.csv, "--gradescope": args.gradescope}, reads=[args.path])
    check_suffix("--csv", args.csv, ".csv")
    if args.reports:
        check_outputs({"--reports": str(Path(args.reports, "report.txt"))}, reads=[])
        if any(p.suffix != ".txt" and p.name[0] != "." for p in Path(args.reports).glob("*")):
            raise ValueError(
                f"--reports needs a folder of its own, but {args.reports} has other files"
            )
    paths = args.csv, args.gradescope, args.reports, args.steps
    ours = [Path(path).resolve() for path in paths if path]
    return lambda path: path.resolve() in ours or unlabelled(path.resolve()) in ours


def _call(code: str | None) -> str | None:
    with suppress(SyntaxError):
        if code is None or isinstance(ast.parse(code := code.strip(), mode="eval").body, ast.Call):
            return code
    raise ValueError(f'--network needs a call, such as "Net(3, 4, 1)", but got {code!r}')


def _show_one(result: Result) -> None:
    say(result.report, *(f"note: {note}." for note in result.notes))


def _show_class(results: Iterable[Result], n: int) -> None:
    marked = []
    for k, result in enumerate(results, 1):
        notes = "".join(f" ({note})" for note in result.notes)
        say(f"[{k}/{n}] {printable(result.name, 80)}: {result.summary}{notes}")
        marked += [result] * (result.verdict != "skipped")
    skipped = f" Skipped as no code: {count(n - len(marked), 'file')}." * (len(marked) < n)
    say(f"{sum(result.verdict == 'passed' for result in marked)} of {len(marked)} passed.{skipped}")
    if 2 * sum("defines no class" in result.summary for result in marked) >= len(marked):
        say("If all this is the work of one student, add --one.", file=sys.stderr)


def _write(results: list[Result], args: argparse.Namespace, scheme: Scheme, label: str = "") -> int:
    """It returns the exit status that goes with these marks."""
    if args.csv:
        write_csv(labelled(Path(args.csv), label), results, scheme)
    if args.reports:
        write_reports(labelled(Path(args.reports).resolve(), label), results)
    if args.gradescope:
        write_gradescope(labelled(Path(args.gradescope), label), results, scheme)
    return 0 if all(result.verdict in ("passed", "skipped") for result in results) else 1


@contextmanager
def _signals_as_interrupts() -> Iterator[None]:
    def interrupt(number: int, _: object) -> None:
        raise _Terminated(number)

    allowed = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [n for n in numbers if allowed and signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
