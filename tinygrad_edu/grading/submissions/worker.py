"""The process in which one submission is loaded and checked. `running.py` starts it."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

from ...foreign.expressions import OP_OF, OPS
from ...support.text import listing
from ..engine.check_engine import engine_report
from ..engine.engine_report import EngineReport
from ..engine.trial import describe
from ..feedback import Report, Slip, unchecked
from .finding import Found, best_engines
from .loading import NotLoaded, Submission
from .networks import network_report
from .reading import READERS, Statement, Unreadable, modules_named, read
from .slicing import binds


class Job(NamedTuple):
    """What the teacher asked for."""

    name: str | None  # of the class
    file: str | None  # a pattern
    required: list[str]  # ops, and words of FURTHER
    names: dict[str, str]  # the keywords of check_engine
    network: str | None = None  # a call that makes it
    inputs: int | None = None


# The checks after the engine's, by the word that requires them. Each gets the submission, its
# engine, that engine's report and the job. It gives None if there is nothing of its kind to check.
FURTHER: dict[str, Callable[[Submission, Any, EngineReport, Job], Report | None]] = {
    "arrays": lambda submission, engine, report, job: report._arrays,
    "network": lambda submission, engine, report, job: network_report(
        submission, job.network, job.inputs, job.names
    ),
}
_LACKING = {
    "arrays": "Arrays are required, but this engine's nodes hold single numbers.",
    "network": "A network is required, but no class like MLP has a finished __call__ or forward.",
}
PARTS = ["backward", *OPS]  # what the engine's report gives a status for


@dataclass
class Result:
    """A submission's reports, as plain text that can leave its process."""

    verdict: str  # "passed", "failed", "skipped", or "error" if it could not be checked
    summary: str  # of the engine's report
    report: str
    statuses: dict[str, str] = field(default_factory=dict)  # of the engine's parts
    further: dict[str, str] = field(default_factory=dict)  # by word: "ok", or what was found
    engine_ok: bool = False
    name: str = ""
    chosen: str = ""  # the class and its file, if there were other engines

    @classmethod
    def not_checked(cls, problem: str) -> "Result":
        return cls("error", f"not checked: {' '.join(problem.split())}", f"Not checked: {problem}")

    @classmethod
    def of(cls, engine: Report, others: Mapping[str, Report | None], job: Job) -> "Result":
        further = {word: _status(report) for word, report in others.items()}
        lacking = [word for word in others if others[word] is None and word in job.required]
        reports = {word: report for word, report in others.items() if report is not None}
        reports |= {w: Report(f"The {w}", [Slip("missing", _LACKING[w])]) for w in lacking}
        faults = [r for r in [engine, *(reports[w] for w in reports if w in job.required)] if not r]
        failed = engine._checked and any(r._checked for r in faults)
        verdict = "failed" if failed else "error" if faults else "passed"
        text = "\n\n".join(r._text() for r in [engine, *reports.values()])
        return cls(verdict, engine._summary(), text, engine._statuses(), further, engine.ok)


def _status(report: Report | None) -> str:
    return "missing" if report is None else "ok" if report.ok else report._summary()


def check(
    path: Path,
    job: Job,
    patience: float,
    keep: Callable[[Result], object] = lambda result: None,
    scratch: Path | None = None,
) -> Result:
    """`keep` gets the marks so far, in case the next check never ends."""
    try:
        submission = _opened(path, job, patience)
        submission.copies = scratch if path.is_file() else None  # a folder is a copy already
        candidates = _candidates(submission, job, path)
        found, *rivals = best_engines(candidates, submission.files)
        engine, report = _checked(submission, found, job)
        for rival in rivals:
            _refuse_to_guess(submission, found, report, rival, job)
        stuck = [unchecked("it ran out of time, or ended the process")]
        others: dict[str, Report | None] = {word: Report(f"The {word}", stuck) for word in FURTHER}
        for word, further in FURTHER.items():
            keep(Result.of(report, others, job))
            others[word] = further(submission, engine, report, job)
        _say_what_was_checked(report, submission, found, candidates)
        several = sum(c.is_like_an_engine and not c.inherited for c in candidates) > 1
        return replace(Result.of(report, others, job), chosen=report.subject if several else "")
    except (Unreadable, NotLoaded) as error:
        return Result.not_checked(str(error))
    except BaseException as error:  # sys.exit() too
        return Result.not_checked(describe(error).removeprefix("TypeError: "))


def _opened(path: Path, job: Job, patience: float) -> Submission:
    if path.is_dir():
        root, paths = path, sorted(p for p in path.rglob("*") if p.suffix.lower() in READERS)
    else:  # it may import the files beside it, or be part of a package
        named = {name for statement in read(path) for name in modules_named(statement.node)}
        root, paths = path.parent, [path, *(path.parent / f"{name}.py" for name in sorted(named))]
        while (root / "__init__.py").exists() and (root.parent / "__init__.py").exists():
            root = root.parent
    return Submission(root, filter(Path.is_file, paths), patience, job.names.get("backward", ""))


def _candidates(submission: Submission, job: Job, given: Path) -> list[Found]:
    def wanted(path: Path) -> bool:
        shown, pattern = submission.shown(path).lower(), (job.file or "*").lower()
        fits = fnmatch(f"/{shown}", pattern if pattern[0] == "/" else f"*/{pattern}")
        return fits if given.is_dir() else path == given

    paths = list(filter(wanted, submission.files))
    problems = [problem for path, problem in submission.problems.items() if wanted(path)]
    classes = [c for c in submission.classes if c.path in paths]
    if job.name:  # which may also be a function that makes a node
        binding = [path for path in paths if job.name in _names_in(submission.files[path])]
        named = [c for c in classes if c.name == job.name]
        found = named or [Found(job.name, path) for path in binding]
    else:
        found = [c for c in classes if c.is_like_an_engine or c.has_backward]
    if problems and not any(c.ops for c in found):  # the real work may be what cannot be read
        raise Unreadable(problems[0])
    if found:
        return found
    if not paths:
        raise Unreadable(
            f"it has no {f'file like {job.file}' if job.file else '.py or .ipynb file'}"
        )
    if errors := [
        s.error for path in paths for s in submission.files[path] if s.error and not s.cell
    ]:
        raise Unreadable(describe(errors[0]))
    which = f"It has {listing({c.name: 0 for c in classes})}" if classes else "It has no class"
    raise Unreadable(f"it defines no class {job.name or 'Value'}. {which}; --class names another")


def _names_in(statements: list[Statement]) -> set[str]:
    return {name for statement in statements for name in binds(statement.node)}


def _checked(submission: Submission, found: Found, job: Job) -> tuple[Any, EngineReport]:
    engine = submission.load(found)
    _refuse_borrowed(engine, submission)
    return engine, engine_report(engine, [w for w in job.required if w in OPS], None, job.names)


def _refuse_to_guess(
    submission: Submission, found: Found, report: Report, rival: Found, job: Job
) -> None:
    """An engine that lacks a required op which `found` has is an earlier stage, and no rival."""
    if (found.ops - rival.ops) & {*job.required}:
        return
    try:
        verdict = _checked(submission, rival, job)[1]._summary()
    except (Exception, NotLoaded):
        verdict = "not checked"
    if verdict != report._summary():
        both = f"{submission.title(found)} ({report._summary()}) and {submission.title(rival)}"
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


def _say_what_was_checked(
    report: Report, submission: Submission, found: Found, candidates: list[Found]
) -> None:
    report.subject = submission.title(found)
    if rivals := [submission.title(c) for c in candidates if c != found and c.is_like_an_engine]:
        report.untried.append(f"{listing(rivals)} (--file or --class chooses)")
    others = (c.name for c in submission.classes if not c.is_like_an_engine)
    if rest := dict.fromkeys(name for name in others if name not in submission.loaded):
        report.untried.append(f"its other classes: {listing(rest)}")
    report.notes += (f"{problem}." for problem in submission.problems.values())
    if skipped := submission.modules[found.path].skipped():
        report.notes.append(f"Only what {found.name} needs was run. Skipped: {skipped}.")


if __name__ == "__main__":
    where, asked, seconds, answer = json.loads(sys.argv.pop())

    def save(result: Result, suffix: str = "") -> None:
        Path(answer + suffix).write_text(json.dumps(asdict(result)), "ascii")

    save(check(Path(where), Job(*asked), seconds, lambda r: save(r, ".early"), Path.cwd()))
    os._exit(0)  # a thread of theirs must not keep the process alive
