"""Find the bugs of an engine by their causes, and blame no op for the fault of another."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout
from typing import Any

from ...support.text import listing
from .alone import Case, try_backward, try_closures, try_op
from .ops import OPS, OTHER_NAMES
from .report import EngineReport, EngineSlip, OpRow, slip_from
from .together import try_above, try_below, try_beside, try_diamonds, try_twice
from .trial import Engine, describe

_ROOT_CAUSE_FIRST = ["seed", "order", "overwrites", "upstream", "raises", "value", "derivative"]


def check_engine(
    engine: Callable[[float], Any], *, require: Iterable[str] = (), **names: str
) -> EngineReport:
    """Test your own `Value` class, or any function from a number to a node, op by op.

    An op that it lacks is no bug, unless `require` lists it. If its attributes have unusual names,
    give them as `data=`, `grad=`, `backward=` and, for the picture, `parents=` and `op=`.
    """
    if not callable(engine):
        raise TypeError(f"check_engine takes your class itself, not {type(engine).__name__}(...)")
    required, theirs = checked_ops(require), Engine(engine, **names)
    with redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            node = engine(3.0)
        except Exception as error:
            slip = EngineSlip("raises", theirs.name, f"{theirs.name}(3.0)", describe(error))
            return EngineReport(theirs.name, [OpRow(theirs.name, "wrong", "raises")], [slip], [])
        theirs.find_names(node)
        return _Search(theirs, node).report(required)


def checked_ops(require: Iterable[str]) -> list[str]:
    listed = require.split(",") if isinstance(require, str) else require
    ops = [
        OTHER_NAMES.get(name := op.strip().strip("_").lower(), name) for op in listed if op.strip()
    ]
    if unknown := [op for op in ops if op not in OPS]:
        raise ValueError(f"cannot check the op {unknown[0]!r}. The ops are: {listing(OPS, 30)}")
    return list(dict.fromkeys(ops))


class _Search(Case):
    def report(self, required: list[str]) -> EngineReport:
        try_backward(self)
        for op in OPS:
            try_op(self, op)
        try_closures(self)
        if self.engine.backward:
            for attempt in try_twice, try_above, try_below, try_beside:
                for op in self.trials:
                    attempt(self, op)
            try_diamonds(self)
        waits = {op: self._drop_what_others_explain(op) for op in self.trials}
        keys = sorted(self.found, key=lambda key: _ROOT_CAUSE_FIRST.index(key[1]))
        slips = [slip_from(kind, op, self.found[op, kind], self.engine) for op, kind in keys]
        rows = [self._row(op, waits.get(op, "")) for op in ["backward", *OPS]]
        required = ["backward", *(required or ([] if self.trials else ["+"]))]
        lacking = {row.op for row in rows if row.status == "missing"}
        slips += (EngineSlip("missing", op) for op in required if op in lacking)
        return EngineReport(self.engine.name, rows, slips, [] if slips else [*self._notes()])

    def _drop_what_others_explain(self, op: str) -> str:
        """An op that is built from a broken one is not blamed. This returns the broken one."""
        waits_for = ""
        for kind in [kind for name, kind in self.found if name == op]:
            in_forward = kind == "value" or "out" not in self.found[op, kind].got
            used = {
                other for other in self.uses[op] if self.codes[other] & self.found[op, kind].called
            }
            for other, cause in list(self.found):
                is_part = other in used or (used and (other, cause) == ("backward", "order"))
                if is_part and (cause in ("value", "raises") or not in_forward):
                    del self.found[op, kind]
                    waits_for = other
                    break
        return waits_for

    def _row(self, op: str, waits_for: str) -> OpRow:
        if kinds := [kind for name, kind in self.found if name == op]:
            return OpRow(op, "wrong", ", ".join(kinds))
        if op not in self.trials and not (op == "backward" and self.engine.backward):
            return OpRow(op, "missing")
        if waits_for:
            return OpRow(op, "unchecked", f"mend {waits_for} first, which it relies on")
        if not self.engine.backward:
            return OpRow(op, "unchecked", "its value is right, and its gradient needs backward")
        if op == "backward":
            if self.lacks.get(op):
                return OpRow(op, "unchecked", "its order can be tried once + or * is right")
            return OpRow(op, "ok")
        lacks = self.lacks[op] + [f.code for f in OPS[op] if f not in self.forms[op]]
        return OpRow(op, "ok", f"lacks {', '.join(lacks)}" if lacks else "")

    def _notes(self) -> Iterator[str]:
        """What is no bug, but will surprise its author one day."""
        run = self.engine.run
        for op in {"tanh", "sigmoid"} & self.trials.keys():
            if any(run({"a": x}, f"out = a.{op}()").error for x in (1000.0, -1000.0)):
                yield f"{op} overflows at 1000 or −1000, which a diverging network can reach."
        if "+" in self.trials:
            twice = run({"a": 3.0, "b": 5.0}, "out = (a + b) + b", self.engine.backward, right={})
            if twice.got.get("a", 1) not in (1, 2):
                yield (
                    "A second backward() on one graph counts the inner nodes' old gradients again, "
                    "as micrograd does. Build the graph anew for each step."
                )
            deep = run({"a": 1.0}, "out = a", "for _ in range(3000): out = out + a", right={})
            if isinstance(deep.error, RecursionError):
                yield "A chain of 3,000 ops passes Python's recursion limit, as a long sum would."
