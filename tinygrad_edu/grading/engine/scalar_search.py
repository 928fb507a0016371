"""Find the bugs of an engine by their causes, and blame no op for the fault of another."""

import inspect
import math
import sys
from collections.abc import Iterator
from contextlib import suppress

from ...foreign.dialect import Dialect
from ...foreign.errors import ReadError, TheirError
from ...foreign.expressions import OPS
from ...support.text import listing, number
from ..feedback import missing, unchecked
from . import combined_ops
from .engine_report import EngineReport, OpRow, slip_from
from .single_ops import Case, try_backward, try_backwards_share, try_habits, try_op

_ROOT_CAUSE_FIRST = ["seed", "order", "overwrites", "upstream", "raises", "value", "derivative"]
_CHAIN = 200  # ops, in the trial of whether backward recurses


def add_scalars(report: EngineReport, dialect: Dialect, required: list[str]) -> None:
    case = Case(dialect)
    _try_everything(case)
    waits = {op: _drop_what_others_explain(case, op) for op in case.trials}
    keys = sorted(case.found, key=lambda key: _ROOT_CAUSE_FIRST.index(key[1]))
    report.found += (slip_from(kind, op, case.found[op, kind], case) for op, kind in keys)
    rows = {op: _row(case, op, waits.get(op, "")) for op in ["backward", *case.ops]}
    report.rows, report.tried = [*rows.values()], [*case.trials]
    if not report.found and not {"+", "*"} & {*case.trials, *case.untried, *required}:
        required = [*required, "+"]  # without + or *, the order of backward cannot be tried
    _insist_on([rows[op] for op in ["backward", *required]], report)
    if case.other_methods:
        report.untried.append(f"its other methods: {listing(case.other_methods)}")
    if case.clips_at < math.inf:
        report.notes.append(
            f"It clips at ±{number(case.clips_at)}, so smaller gradients were tried."
        )
    if report.ok:
        report.notes += _surprises(case)


def _try_everything(case: Case) -> None:
    try_habits(case)
    try_backward(case)
    for op in case.ops:
        try_op(case, op)
    try_backwards_share(case)
    if case.backward:
        for attempt in combined_ops.FOR_EACH_OP:
            for op in case.trials:
                attempt(case, op)
        combined_ops.try_diamonds(case)
        for op in case.trials:
            combined_ops.try_two_calls(case, op)
    elif (way := case.spelling.backward).name and not way.line:
        advice = f'say backward="{way.name}" or --backward {way.name}'
        case.untried["backward"] = f"if it is {way.name}, {advice}"


def _insist_on(needed: list[OpRow], report: EngineReport) -> None:
    report.found += (missing(row.op) for row in needed if row.status == "missing")
    unjudged = [f"{row.op} ({row.note})" for row in needed if row.status == "unchecked"]
    if unjudged and not report.found:
        report.found.append(unchecked(f"there was no way to try {', '.join(unjudged)}"))


def _drop_what_others_explain(case: Case, op: str) -> str:
    """An op that is built from a broken one is not blamed. This returns the broken one."""
    waits_for = ""
    for kind in [kind for name, kind in case.found if name == op]:
        trial = case.found[op, kind]
        in_forward = kind == "value" or "out" not in trial.got
        used = {other for other in case.uses[op] if case.codes[other] & trial.called.keys()}
        walked = used or trial.why == "stops"  # then a wrong order can be the cause
        for other, cause in list(case.found):
            is_part = other in used or (walked and (other, cause) == ("backward", "order"))
            if is_part and (cause in ("value", "raises") or not in_forward):
                del case.found[op, kind]
                waits_for = other
                break
    return waits_for


def _row(case: Case, op: str, waits_for: str) -> OpRow:
    if kinds := [kind for name, kind in case.found if name == op]:
        return OpRow(op, "wrong", ", ".join(kinds))
    if op in case.untried:
        return OpRow(op, "unchecked", case.untried[op])
    if op == "backward":
        return OpRow(op, "ok" if case.backward else "missing")
    if op not in case.trials:
        return OpRow(op, "missing")
    if waits_for:
        return OpRow(op, "unchecked", f"fix {waits_for} first, which it relies on")
    if not case.backward:
        return OpRow(op, "unchecked", "its value is right, and its gradient needs backward")
    return OpRow(op, "ok", _what_it_lacks(case, op))


def _what_it_lacks(case: Case, op: str) -> str:
    ran = {trial.steps["out"] for trial in case.trials[op]}
    lacks = [form.expr for form in case.ops[op] if form.expr not in ran]
    shown = (expr.code(None if expr.reflected else case.spelling.calls) for expr in lacks)
    return f"lacks {', '.join(shown)}" if lacks else ""


def _surprises(case: Case) -> Iterator[str]:
    """What is no bug, but will surprise its author one day."""
    spelling = case.spelling
    for op in (op for op in ("tanh", "sigmoid") if op in case.trials):
        if any(case.try_form(OPS[op][0], (x,)).crash for x in (1000.0, -1000.0)):
            yield f"{op} overflows at 1000 or −1000, which a diverging network can reach."
    with suppress(TheirError, ReadError):
        a, b = spelling.new(3.0), spelling.new(5.0)
        out = spelling.apply("+", spelling.apply("+", a, b), b)
        case.dialect.backward(out)
        case.dialect.backward(out)
        if case.dialect.number(a, "grad") not in (1, 2):
            yield (
                "A second backward() on one graph counts the inner nodes' old gradients again, "
                "as micrograd does. Build the graph anew for each step."
            )
    if _recurses(case):
        yield "backward recurses, so a sum of some thousand terms passes Python's recursion limit."


def _recurses(case: Case) -> bool:
    """A deep recursion can end the interpreter, so the limit is lowered to meet a short chain."""
    usual = sys.getrecursionlimit()
    try:
        out = case.spelling.new(1.0)
        for _ in range(_CHAIN):
            out = case.spelling.apply("+", out, case.spelling.new(1.0))
        sys.setrecursionlimit(len(inspect.stack(0)) + _CHAIN * 3 // 4)
        case.dialect.backward(out)
    except TheirError as crash:
        return isinstance(crash.error, RecursionError)
    finally:
        sys.setrecursionlimit(usual)
    return False
