"""Find the bugs of an engine by their causes, and blame no op for the fault of another."""

import io
import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout, suppress
from typing import Any

from ...foreign.adapter import HOLDERS, Engine, takes
from ...foreign.expressions import OP_OF, OPS
from ...support.randomness import keeping_random_state
from ...support.text import listing, number
from ..feedback import unchecked
from . import combined_ops as together
from .array_search import is_meant_for_arrays, joined, try_arrays
from .engine_report import EngineReport, OpRow, crash_slip, missing_slip, slip_from
from .single_ops import Case, try_backward, try_backwards_share, try_habits, try_op
from .trial import describe, their_line

_ROOT_CAUSE_FIRST = ["seed", "order", "overwrites", "upstream", "raises", "value", "derivative"]


def check_engine(
    engine: Callable[[float], Any],
    *,
    require: Iterable[str] = (),
    arrays: bool | None = None,
    **names: str,
) -> EngineReport:
    """Test your own `Value` class, or any function from a number to a node, op by op.

    An op that it lacks is no bug, unless `require` lists it. If its attributes have unusual names,
    give them as `data=`, `grad=`, `backward=` and, for the picture, `parents=` and `op=`.
    Arrays are tried if the class is meant for them, or as `arrays` says.
    """
    return joined(engine_report(engine, require, arrays, names), insist=bool(arrays))


def engine_report(
    engine: Callable[[float], Any],
    require: Iterable[str],
    arrays: bool | None,
    names: dict[str, str],
) -> EngineReport:
    """The report on single numbers, which holds the one on arrays apart."""
    if not callable(engine):
        raise TypeError(f"check_engine takes your class itself, not {type(engine).__name__}(...)")
    required = checked_ops(require)
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(), keeping_random_state():
        warnings.simplefilter("ignore")
        report, studied = _report(engine, required, names)
        if studied and (is_meant_for_arrays(studied) if arrays is None else arrays):
            report._arrays = try_arrays(studied, report)
        elif studied and studied.offers_arrays:
            report.untried.append("arrays of more than one number, which arrays=True asks for")
        return report


def checked_ops(require: Iterable[str]) -> list[str]:
    listed = require.split(",") if isinstance(require, str) else require
    ops = [OP_OF.get(name := op.strip().strip("_").lower(), name) for op in listed if op.strip()]
    if unknown := [op for op in ops if op not in OPS]:
        raise ValueError(f"cannot check the op {unknown[0]!r}. The ops are: {listing(OPS, 30)}")
    return list(dict.fromkeys(ops))


def _report(
    make: Callable[..., Any], required: list[str], names: dict[str, str]
) -> tuple[EngineReport, Engine | None]:
    """An engine of arrays need not take bare numbers. It gets them in the form that suits it."""
    reports: dict[int, tuple[EngineReport, Engine]] = {}  # by their number of crashes
    errors: list[Exception] = []
    for holder in HOLDERS:
        engine = Engine(make, holder, **names)
        try:
            node = engine.new(3.0)
        except Exception as error:
            errors.append(error)
            continue
        engine.study(node)
        report = (search := _Search(engine)).report(required)
        reports.setdefault(crashes := search.crashes(), (report, engine))
        if not crashes or not engine.offers_arrays:
            break
    return reports[min(reports)] if reports else (_unmade(Engine(make, **names), errors), None)


def _unmade(engine: Engine, errors: list[Exception]) -> EngineReport:
    """A constructor has a bug if it fails alike whatever it is given, and does not mean to."""
    name, crash, line = engine.name, describe(errors[0]), their_line(errors[0])
    meant = line and (line.line or "").startswith(("raise", "assert"))
    alike = len({*map(describe, errors)}) == 1 and not isinstance(errors[0], ImportError)
    if takes(engine.make, 1) and alike and not meant:
        slip = crash_slip(name, engine.leaf(3.0), crash)
        return EngineReport(name, [slip], rows=[OpRow(name, "wrong", "raises")])
    why = f"no {name} can be made from one number or one array: {' '.join(crash.split())}"
    advice = f"Give check_engine a function that makes a node, such as lambda x: {name}(x, ...)."
    return EngineReport(name, [unchecked(why, advice)])


class _Search(Case):
    def report(self, required: list[str]) -> EngineReport:
        try_habits(self)
        try_backward(self)
        for op in OPS:
            try_op(self, op)
        try_backwards_share(self)
        if self.engine.backward:
            for attempt in together.FOR_EACH_OP:
                for op in self.trials:
                    attempt(self, op)
            together.try_diamonds(self)
            for op in self.trials:
                together.try_two_calls(self, op)
        elif name := self.engine.perhaps_backward:
            self.untried["backward"] = (
                f'if it is {name}, say backward="{name}" or --backward {name}'
            )
        waits = {op: self._drop_what_others_explain(op) for op in self.trials}
        keys = sorted(self.found, key=lambda key: _ROOT_CAUSE_FIRST.index(key[1]))
        slips = [slip_from(kind, op, self.found[op, kind], self.engine) for op, kind in keys]
        rows = {op: self._row(op, waits.get(op, "")) for op in ["backward", *OPS]}
        needed = [rows[op] for op in ["backward", *required]]
        if not slips and not {"+", "*"} & {*self.trials, *self.untried, *required}:
            needed.append(rows["+"])  # without + or *, the order of backward cannot be tried
        slips += (missing_slip(row.op) for row in needed if row.status == "missing")
        unjudged = [f"{row.op} ({row.note})" for row in needed if row.status == "unchecked"]
        if unjudged and not slips:
            slips.append(unchecked(f"there was no way to try {', '.join(unjudged)}"))
        report = EngineReport(self.engine.name, slips, tried=[*self.trials], rows=[*rows.values()])
        if (limit := self.engine.clips_at) < math.inf:
            report.notes.append(f"It clips at ±{number(limit)}, so smaller gradients were tried.")
        if report.ok:
            report.notes += self._notes()
        return report

    def crashes(self) -> int:
        """One in backward hides all the others."""
        in_ops = sum(bool(trial.error) for trials in self.trials.values() for trial in trials)
        return in_ops + 1000 * (("backward", "raises") in self.found)

    def _drop_what_others_explain(self, op: str) -> str:
        """An op that is built from a broken one is not blamed. This returns the broken one."""
        waits_for = ""
        for kind in [kind for name, kind in self.found if name == op]:
            trial = self.found[op, kind]
            in_forward = kind == "value" or "out" not in trial.got
            used = {other for other in self.uses[op] if self.codes[other] & trial.called.keys()}
            for other, cause in list(self.found):
                walked = used or trial.why == "stops"  # then a wrong order can be the cause
                is_part = other in used or (walked and (other, cause) == ("backward", "order"))
                if is_part and (cause in ("value", "raises") or not in_forward):
                    del self.found[op, kind]
                    waits_for = other
                    break
        return waits_for

    def _row(self, op: str, waits_for: str) -> OpRow:
        if kinds := [kind for name, kind in self.found if name == op]:
            return OpRow(op, "wrong", ", ".join(kinds))
        if op in self.untried:
            return OpRow(op, "unchecked", self.untried[op])
        if op == "backward":
            return OpRow(op, "ok" if self.engine.backward else "missing")
        if op not in self.trials:
            return OpRow(op, "missing")
        if waits_for:
            return OpRow(op, "unchecked", f"mend {waits_for} first, which it relies on")
        if not self.engine.backward:
            return OpRow(op, "unchecked", "its value is right, and its gradient needs backward")
        ran = {trial.steps["out"] for trial in self.trials[op]}
        lacks = [form.expr for form in OPS[op] if form.expr not in ran]
        shown = (e.code(None if e.reflected else self.engine.calls) for e in lacks)
        return OpRow(op, "ok", f"lacks {', '.join(shown)}" if lacks else "")

    def _notes(self) -> Iterator[str]:
        """What is no bug, but will surprise its author one day."""
        engine = self.engine
        for op in (op for op in ("tanh", "sigmoid") if op in self.trials):
            if any(self.try_form(OPS[op][0], (x,)).error for x in (1000.0, -1000.0)):
                yield f"{op} overflows at 1000 or −1000, which a diverging network can reach."
        with suppress(Exception):
            a, b = engine.new(3.0), engine.new(5.0)
            out = engine.apply("+", engine.apply("+", a, b), b)
            engine.run_backward(out)
            engine.run_backward(out)
            if engine.read(a, "grad") not in (1, 2):
                yield (
                    "A second backward() on one graph counts the inner nodes' old gradients again, "
                    "as micrograd does. Build the graph anew for each step."
                )
        try:
            out = engine.new(1.0)
            for _ in range(3000):
                out = engine.apply("+", out, engine.new(1.0))
            engine.run_backward(out)
        except Exception as error:
            if isinstance(error, RecursionError):
                yield "A chain of 3,000 ops passes Python's recursion limit, as a long sum would."
