"""Find the network in a submission, and make one. What a wrong guess causes is not their bug."""

import ast
import inspect
import random
import re
from typing import Any

import numpy as np

from ...foreign.adapter import takes
from ...foreign.held import is_torch
from ...foreign.network import LISTERS, Theirs
from ...foreign.stack import input_width
from ...support.text import printable
from ..engine.trial import describe
from ..feedback import Report, unchecked
from ..network.check_network import check_network
from .finding import Found
from .loading import NotLoaded, Submission

_NAMED = re.compile(r"mlp|net(work)?$|multi.*perceptron|model$|^nn$", re.IGNORECASE)
_PART = re.compile(r"neuron|layer|linear|dense|module", re.IGNORECASE)
_USUAL = "3, [4, 4, 1]", "[3, 4, 4, 1]", "3, [4, 4], 1", "3, 4, 1", "3, 4, 4, 1", ""
_ADVICE = '--network "Net(3, 4, 1)" --inputs 3 says how to make one, and how many inputs it takes.'


def network_report(
    submission: Submission, call: str | None, inputs: int | None, names: dict[str, str]
) -> Report | None:
    """None if it has no network. `call` is the teacher's expression, such as "Net(3, 4, 1)"."""
    classes = sorted(submission.classes, key=_preference, reverse=True)
    if call:
        named = [node.id for node in ast.walk(ast.parse(call)) if isinstance(node, ast.Name)]
        best = {c.name: c for c in reversed(classes)}
        classes = [best[name] for name in named if name in best]
    else:
        callables = [c for c in classes if c.written & {"__call__", "forward"}]
        classes = [c for c in callables if _NAMED.search(c.name)]
        others = [c.name for c in callables if c.written & {*LISTERS} and not _PART.search(c.name)]
        if others and not classes:
            why = f"no class has a name like MLP. If it is {others[0]}, say so with --network"
            return _not_checked("The network", why)
    for found in classes:
        try:
            scope = {c.name: submission.load(c) for c in (classes if call else [found])}
            report = _tried(scope, found.name, call, inputs, names)
        except (Exception, SystemExit, NotLoaded) as error:
            report = _not_checked(found.name, f"it could not be loaded: {error}")
        if report is not None:
            report.subject += f" in {printable(submission.shown(found.path), 80)}"
            return report
    return None


def _preference(found: Found) -> tuple[bool, bool, bool, int]:
    name, is_script = found.name.lower(), found.path.suffix.lower() == ".py"
    return name == "mlp", is_script, "mlp" in name, len(found.written)


def _tried(
    scope: dict[str, Any], name: str, given: str | None, inputs: int | None, names: dict[str, str]
) -> Report | None:
    """The first report that is a verdict, or else the first."""
    counts = {usual: len(ast.literal_eval(f"[{usual}]")) for usual in _USUAL}
    guesses = {f"{name}({usual})": n for usual, n in counts.items() if takes(scope[name], n)}
    reports, errors = [], []
    for call in [given] if given else guesses:
        random.seed(0)  # so that a submission always gets the same marks
        np.random.seed(0)
        try:
            theirs = Theirs(eval(call, scope), **names)
        except Exception as error:
            errors.append(f"{call} fails: {describe(error)}")
            continue
        if not given and any(
            map(is_torch, theirs.held.nodes)
        ):  # their twin in PyTorch, to compare with
            return None
        width = inputs or input_width(theirs)
        x = [(-1) ** k * (0.5 + k % 3) for k in range(width or 3)]
        report = check_network(theirs.model, x, **names)
        report.subject = call
        doubtful = set() if given and width else {"raises"} if width else {"raises", "unused"}
        if not given and len(inspect.signature(scope[name]).parameters) > guesses[call]:
            doubtful |= {"linear", "symmetric"}  # an argument that we left out may choose these
        if (slips := [s for s in report.found if s.kind not in doubtful]) or not report.found:
            report.found = slips
        else:
            seen = f"{report.found[0].headline} {report.found[0].evidence}"
            report = _not_checked(call, f"its arguments or its inputs were guessed. {seen}")
        if report._checked:
            return report
        reports.append(report)
    why = errors[0] if errors else "it takes none of the usual arguments"
    return reports[0] if reports else _not_checked(name, why)


def _not_checked(subject: str, why: str) -> Report:
    return Report(subject, [unchecked(" ".join(why.split()), _ADVICE)])
