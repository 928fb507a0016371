"""The marks when there are no steps: of the submission's engine, and of its network.

A class with a `backward` comes first, then one named Value, then the one with the most ops. Within
a file the last definition counts, and a subclass of an installed engine only if it defines an op.
Of several complete engines, a script counts before the notebooks if it lies no deeper or is
imported, and before other scripts if a file that lies no deeper than any of them imports it. One
that lacks a required op gives way to a fuller one. All that remain must get the same verdict.
"""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any

from ...check.slip import Slip
from ...foreign.errors import describe
from ...foreign.expressions import OP_OF, OPS
from ...support.text import listing
from ..engine.check_engine import check_engine
from ..engine.engine_report import EngineReport
from ..feedback import Report, unchecked
from .classes import Found, best_engines
from .guard import limit_met
from .loader import NotLoaded, Submission
from .mark_network import NO_SIGN_OF_A_BUG, network_report
from .result import Job, Result
from .slicer import binds
from .statements import Unreadable

NO_BUG = "no bug at all"
_NO_NETWORK = "A network is required, but no class like MLP has a finished __call__ or forward."


def mark_engine(submission: Submission, job: Job, keep: Callable[[Result], object]) -> Result:
    candidates = _candidates(submission, job.name)
    found, *rivals = best_engines(candidates, submission.files)
    report = _checked(submission, found, job)
    for rival in rivals:
        _refuse_to_guess(submission, found, report, rival, job)
    report.subject = submission.title(found)
    stuck = Report("The network", [unchecked("it ran out of time, or ended the process")])
    keep(_result(report, stuck, job.required))
    network = network_report(submission, job)
    _say_what_was_left(report, submission, found, candidates)
    several = sum(c.is_like_an_engine and not c.inherited for c in candidates) > 1
    return _result(report, network, job.required).noting(
        f"{report.subject} was marked, of several engines" if several else ""
    )


def _result(engine: EngineReport, network: Report | None, required: Collection[str]) -> Result:
    statuses = _statuses(engine, required)
    statuses["network"] = "missing" if network is None else "ok" if network else network.summary()
    if network is None and "network" in required:
        network = Report("The network", [Slip("missing", _NO_NETWORK)])
    found = [] if network is None else network.slips
    counted = _that_count(found, required)
    summary, texts = engine.summary(), [str(r) for r in (engine, network) if r is not None]
    if found:
        aside = "" if counted else " (which does not count)"
        summary = f"engine: {'ok' if engine else summary}; network{aside}: {statuses['network']}"
        texts += [] if counted else ["The network does not count towards these marks."]
    statuses[NO_BUG] = "ok" if engine and not _bugs(counted) else summary
    return Result(_verdict(engine.slips + counted, engine), summary, "\n\n".join(texts), statuses)


def _statuses(engine: EngineReport, required: Collection[str]) -> dict[str, str]:
    statuses = {row.op: row.status for row in engine.rows}
    if "arrays" in required or "@" in statuses:
        ops = {*required} & {*OPS}  # one that is not written loses its own points, and no more
        only_ops = all(slip.kind == "missing" and slip.op in ops for slip in engine.slips)
        statuses["arrays"] = "ok" if only_ops else engine.summary()
    return statuses


def _that_count(slips: list[Slip], required: Collection[str]) -> list[Slip]:
    """Of the network's. Unless `required` says what counts, all that is or may be a bug does."""
    if required:
        return slips if "network" in required else []
    return [slip for slip in slips if slip.kind != "missing" and slip.cause != NO_SIGN_OF_A_BUG]


def _bugs(slips: Iterable[Slip]) -> list[Slip]:
    return [slip for slip in slips if slip.kind not in ("missing", "unchecked")]


def _verdict(counted: list[Slip], engine: Report) -> str:
    if not counted:
        return "passed"
    return (
        "failed" if engine.is_checked and any(s.kind != "unchecked" for s in counted) else "error"
    )


def _candidates(submission: Submission, name: str | None) -> list[Found]:
    classes = [c for c in submission.classes if c.path in submission.chosen]
    if name:
        found = [c for c in classes if c.name == name] or _bound(submission, name)
    else:
        found = [c for c in classes if c.is_like_an_engine or c.has_backward]
    problems = [why for path, why in submission.problems.items() if path in submission.chosen]
    if problems and not any(c.ops for c in found):  # the real work may be what cannot be read
        raise Unreadable(problems[0])
    if not found:
        raise Unreadable(_why_none(submission, classes, name))
    return found


def _bound(submission: Submission, name: str) -> list[Found]:
    """The name may also be that of a function which makes a node."""
    return [
        Found(name, path)
        for path in submission.chosen
        if any(name in binds(statement.node) for statement in submission.files.get(path, []))
    ]


def _why_none(submission: Submission, classes: list[Found], name: str | None) -> str:
    for path in submission.chosen:
        for statement in submission.files[path]:
            if statement.error and not statement.cell:
                return describe(statement.error)
    which = f"It has {listing({c.name: 0 for c in classes})}" if classes else "It has no class"
    return f"it defines no class {name or 'Value'}. {which}; --class names another"


def _checked(submission: Submission, found: Found, job: Job) -> EngineReport:
    engine = submission.load(found)
    _refuse_borrowed(engine, submission)
    required = [word for word in job.required if word in OPS or word == "arrays"]
    report = check_engine(engine, require=required, arrays=None, **job.names)
    if limit := limit_met(report.slips):
        raise Unreadable(limit)
    return report


def _refuse_to_guess(
    submission: Submission, found: Found, report: Report, rival: Found, job: Job
) -> None:
    """An engine that lacks a required op which `found` has is an earlier stage, and no rival."""
    if (found.ops - rival.ops) & {*job.required}:
        return
    verdict = "not checked"
    with suppress(Exception, NotLoaded):
        verdict = _checked(submission, rival, job).summary()
    if verdict != report.summary():
        both = f"{submission.title(found)} ({report.summary()}) and {submission.title(rival)}"
        raise Unreadable(f"its engines differ: {both} ({verdict}). --file or --class chooses")


def _refuse_borrowed(engine: Any, submission: Submission) -> None:
    """A class with no op of its own is an installed engine or no engine, unless it is a start."""
    theirs = {loaded.module.__name__ for loaded in submission.modules.values()}
    bases = [b for b in getattr(engine, "__mro__", ()) if OP_OF.keys() & map(str.lower, vars(b))]
    if isinstance(engine, type) and not any(base.__module__ in theirs for base in bases):
        problem = f"its {engine.__name__} defines no op of its own"
        if bases:
            raise Unreadable(f"{problem}, and inherits them from {bases[0].__module__}")
        if engine.__name__ != "Value":
            raise Unreadable(problem)


def _say_what_was_left(
    report: Report, submission: Submission, found: Found, candidates: list[Found]
) -> None:
    if rivals := [submission.title(c) for c in candidates if c != found and c.is_like_an_engine]:
        report.untried.append(f"{listing(rivals)} (--file or --class chooses)")
    others = (c.name for c in submission.classes if not c.is_like_an_engine)
    if rest := dict.fromkeys(name for name in others if name not in submission.loaded):
        report.untried.append(f"its other classes: {listing(rest)}")
    report.notes += (f"{problem}." for problem in submission.problems.values())
    if skipped := submission.modules[found.path].skipped():
        report.notes.append(f"Only what {found.name} needs was run. Skipped: {skipped}.")
