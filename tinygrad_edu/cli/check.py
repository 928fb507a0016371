"""Check a student's Value class, or a whole class's. This runs their code, in no sandbox."""

import argparse
import ast
import math
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from ..foreign.dialect import USUAL
from ..grading.engine.check_engine import checked_ops
from ..grading.submissions.downloads import students
from ..grading.submissions.running import Runner, cores
from ..grading.submissions.worker import FURTHER, Job, Result
from ..support.text import count, printable
from . import flags
from .check_marks import write_csv, write_gradescope, write_reports
from .file_flags import check_outputs, check_suffix
from .flags import say


class _Terminated(KeyboardInterrupt):
    """With the number of the signal."""


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 if no bug was found, 1 if one was, 2 on an error of this command."
    )
    add = parser.add_argument
    add("path", type=Path, help="a .py file, a notebook, or a folder or ZIP of a class's work")
    add("--one", action="store_true", help="the folder or ZIP is one student's work")
    add("--file", metavar="PATTERN", help='where to look for the class, as in "engine*"')
    add("--class", dest="name", metavar="NAME", help="default: the most complete engine")
    add("--require", default="", metavar="tanh=2,exp", help="what must be there, and its points")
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
    points: dict[str, float] = {}
    try:
        points = _points(args.require)
        runner = _runner(args, points)
    except (ValueError, OSError) as error:
        if args.gradescope:  # without the file, a student would read that the autograder failed
            result = replace(Result.not_checked(str(error)), name=args.path.name)
            write_gradescope(args.gradescope, [result], points)
        raise
    try:
        with _signals_as_interrupts():
            _show(runner, args)
    except KeyboardInterrupt as stop:
        _write(runner.results, args, points, partial=True)
        return 128 + (stop.args[0] if isinstance(stop, _Terminated) else signal.SIGINT)
    _write(runner.results, args, points)
    return 0 if all(result.verdict in ("passed", "skipped") for result in runner.results) else 1


def _points(require: str) -> dict[str, float]:
    points = {}
    for item in filter(str.strip, require.split(",")):
        word, equals, worth = (part.strip().lower() for part in item.partition("="))
        (word,) = [word] if word in ("backward", *FURTHER) else checked_ops([word or item])
        try:
            points[word] = float(worth) if equals else 1
        except ValueError:
            points[word] = math.nan
        if not 0 <= points[word] < math.inf:
            raise ValueError(f"--require needs points from 0 up, as in tanh=2, but got {item!r}")
    return points


def _runner(args: argparse.Namespace, points: dict[str, float]) -> Runner:
    check_outputs({"--csv": args.csv, "--gradescope": args.gradescope}, reads=[])
    check_suffix("--csv", args.csv, ".csv")
    if args.reports:
        check_outputs({"--reports": str(Path(args.reports, "report.txt"))}, reads=[])
        if any(p.suffix != ".txt" and p.name[0] != "." for p in Path(args.reports).glob("*")):
            raise ValueError(
                f"--reports needs a folder of its own, but {args.reports} has other files"
            )
    ours = [Path(path).resolve() for path in (args.csv, args.gradescope, args.reports) if path]
    names = {role: name for role in USUAL if (name := getattr(args, role))}
    job = Job(args.name, args.file, [*points], names, _call(args.network), args.inputs)
    return Runner(students(args.path, args.one, ours), job, args.timeout)


def _call(code: str | None) -> str | None:
    with suppress(SyntaxError):
        if code is None or isinstance(ast.parse(code := code.strip(), mode="eval").body, ast.Call):
            return code
    raise ValueError(f'--network needs a call, such as "Net(3, 4, 1)", but got {code!r}')


def _show(runner: Runner, args: argparse.Namespace) -> None:
    works, n = runner.works, sum(not work.stray for work in runner.works)
    many = len(works) > 1 or works[0].name not in (args.path.name, args.path.resolve().name)
    if many:
        warning = "This is no sandbox: their code can do all that you can."
        say(f"Running {count(n, 'submission')}. {warning}", file=sys.stderr)
    with closing(runner.run(args.jobs or cores())) as results:
        for k, result in enumerate(results, 1):
            further = "".join(
                f"; {word}: {status}"
                for word, status in result.further.items()
                if status != "ok" and (status != "missing" or word in runner.job.required)
            )
            line = f"[{k}/{len(works)}] {printable(result.name, 80)}: {result.summary}{further}"
            chosen = result.chosen and f" ({result.chosen}, of several engines)"
            say(line + chosen if many else result.report)
    if many:
        say(f"{sum(result.verdict == 'passed' for result in runner.results)} of {n} passed.")
        if 2 * sum("defines no class" in result.summary for result in runner.results) >= n:
            say("If all this is the work of one student, add --one.", file=sys.stderr)


def _write(
    results: list[Result], args: argparse.Namespace, points: dict[str, float], partial: bool = False
) -> None:
    """The marks of a run that was stopped do not replace older ones."""
    label = ".partial" if partial else ""
    if args.csv:
        say(f"Wrote {write_csv(f'{args.csv[:-4]}{label}{args.csv[-4:]}', results)}")
    if args.reports:
        say(f"Wrote {write_reports(f'{Path(args.reports).resolve()}{label}', results)}")
    if args.gradescope:
        say(f"Wrote {write_gradescope(args.gradescope, results, points)}")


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
