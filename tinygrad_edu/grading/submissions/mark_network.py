"""Find the network in a submission, and make one. What a wrong guess causes is not their bug."""

import ast
import inspect
import random
import re
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ...foreign.errors import describe
from ...foreign.network import LISTERS, Network
from ...foreign.pytorch import is_torch
from ...foreign.roles import Roles
from ...foreign.spelling import takes
from ...foreign.stack import input_width
from ...support.text import printable
from ..feedback import Report, unchecked
from ..network.check_network import check_network
from .classes import Found
from .guard import limit_met
from .loader import NotLoaded, Submission
from .result import Job

NO_SIGN_OF_A_BUG = "we do not know how to make it"  # the cause of a slip that never counts
_NAMED = re.compile(r"mlp|net(work)?$|multi.*perceptron|model$|^nn$", re.IGNORECASE)
_PART = re.compile(r"neuron|layer|linear|dense|module", re.IGNORECASE)
_USUAL = "3, [4, 4, 1]", "[3, 4, 4, 1]", "3, [4, 4], 1", "3, 4, 1", "3, 4, 4, 1", ""
_ADVICE = '--network "Net(3, 4, 1)" --inputs 3 says how to make one, and how many inputs it takes.'


def network_report(submission: Submission, job: Job) -> Report | None:
    """None if it has no network."""

    def rank(found: Found) -> tuple[bool, ...]:
        name, is_script = found.name.lower(), found.path.suffix.lower() == ".py"
        return name == "mlp", found.path in submission.chosen, is_script, "mlp" in name

    classes = sorted(submission.classes, key=lambda c: (rank(c), len(c.written)), reverse=True)
    if job.network:
        return _as_told(submission, classes, job.network, job)
    callables = [c for c in classes if c.written & {"__call__", "forward"}]
    named = [c for c in callables if _NAMED.search(c.name)]
    for found in named:
        if (report := _loaded_and_tried(submission, [found], job)) is not None:
            twins = [c for c in named if (c.name, rank(c)) == (found.name, rank(found))]
            return _if_all_agree(report, [c for c in twins if c != found], submission, job)
    return None if named else _unnamed(callables)


def _as_told(submission: Submission, classes: list[Found], call: str, job: Job) -> Report | None:
    best = {c.name: c for c in reversed(classes)}
    names = [node.id for node in ast.walk(ast.parse(call)) if isinstance(node, ast.Name)]
    needed = [best[name] for name in names if name in best]
    return _loaded_and_tried(submission, needed, job) if needed else None


def _if_all_agree(report: Report, twins: list[Found], submission: Submission, job: Job) -> Report:
    """No guess decides between a network and its older copy."""
    for twin in twins:
        other = _loaded_and_tried(submission, [twin], job)
        if other is not None and other.is_checked and other.ok != report.ok:
            why = f"its networks differ: {report.subject} and {other.subject}"
            return Report("The network", [unchecked(why, "--file chooses.")])
    return report


def _unnamed(callables: list[Found]) -> Report | None:
    for found in callables:
        if found.written & {*LISTERS} and not _PART.search(found.name):
            why = f"no class has a name like MLP. If it is {found.name}, say so with --network"
            return _not_checked("The network", why, NO_SIGN_OF_A_BUG)
    return None


def _loaded_and_tried(submission: Submission, needed: list[Found], job: Job) -> Report | None:
    """The first of `needed` is the network's class."""
    found = needed[0]
    try:
        report = _tried({c.name: submission.load(c) for c in needed}, found.name, job)
    except (Exception, SystemExit, NotLoaded) as error:
        report = _not_checked(found.name, f"it could not be loaded: {error}")
    if report is not None:
        report.subject += f" in {printable(submission.shown(found.path), 80)}"
    return report


def _tried(scope: dict[str, Any], name: str, job: Job) -> Report | None:
    """The first verdict on a call that does not crash, or else one in doubt, if there is one."""
    reports, errors = [], []
    calls = {job.network: set[str]()} if job.network else _guesses(scope[name], name)
    for call, doubtful in calls.items():
        random.seed(0)  # so that a submission always gets the same marks
        np.random.seed(0)
        try:
            theirs = Network(eval(call, scope), Roles(**job.names))
        except Exception as error:
            errors.append(f"{call} fails: {describe(error)}")
            continue
        if not job.network and any(map(is_torch, theirs.held.nodes)):
            return None  # it is their twin in PyTorch, to compare with
        reports.append(_judged(theirs, call, doubtful, job))
        if reports[-1].is_checked and not _crashes(reports[-1]):
            return reports[-1]
    if reports:
        return min(reports, key=lambda report: report.is_checked)
    if errors:
        return _not_checked(name, errors[0])
    return _not_checked(name, "it takes none of the usual arguments", NO_SIGN_OF_A_BUG)


def _guesses(network: Any, name: str) -> dict[str, set[str]]:
    """Calls that may make one, each with the kinds of bug that a wrong call could cause."""
    guesses = {}
    for arguments in _USUAL:
        if takes(network, n := len(ast.literal_eval(f"[{arguments}]"))):
            takes_more = len(inspect.signature(network).parameters) > n
            guesses[f"{name}({arguments})"] = {*["raises", "linear", "symmetric"] * takes_more}
    return guesses


def _judged(theirs: Network, call: str, doubtful: set[str], job: Job) -> Report:
    if not (width := job.inputs or input_width(theirs)):
        width, doubtful = 3, doubtful | {"raises", "unused"}
    x = [(-1) ** k * (0.5 + k % 3) for k in range(width)]
    report = check_network(theirs.model, x, **job.names)
    if limit := limit_met(report.slips):
        return Report(call, [unchecked(limit)])
    if _crashes(report) and not job.network and not _multiplies(theirs, x):
        doubtful = doubtful | {"raises"}
    certain = [slip for slip in report.found if slip.kind not in doubtful]
    if report.found and not certain:
        seen = f"{report.found[0].headline} {report.found[0].evidence}"
        cause = "" if _crashes(report) else NO_SIGN_OF_A_BUG
        return _not_checked(call, f"its arguments or its inputs were guessed. {seen}", cause)
    report.subject, report.found = call, certain
    return report


def _crashes(report: Report) -> bool:
    return any(slip.kind == "raises" for slip in report.found)


def _multiplies(theirs: Network, x: list[float]) -> bool:
    """One that wants a batch, or a matrix of its own, crashes before its first product."""
    products = []
    with suppress(Exception), theirs.borrowed(), ExitStack() as afterwards:
        engine = type(theirs.held.nodes[0])
        times = engine.__mul__

        def counted(a: Any, b: Any) -> Any:
            products.append(times(a, b))
            return products[-1]

        engine.__mul__ = counted
        afterwards.callback(setattr, engine, "__mul__", times)
        theirs.learn_to_call(np.array(x))
    return bool(products)


def _not_checked(subject: str, why: str, cause: str = "") -> Report:
    return Report(subject, [replace(unchecked(" ".join(why.split()), _ADVICE), cause=cause)])
