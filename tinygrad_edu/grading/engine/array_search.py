"""Try an engine on arrays: each op alone, then used twice. check/arrays/ names what is wrong."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...check.arrays.patterns import judge
from ...check.slip import Slip
from ...foreign.dialect import Dialect
from ...foreign.errors import ReadError, TheirError
from ...foreign.expressions import OPS, SPELLINGS, Expr, a, b
from ...foreign.spelling import code_of, takes
from ...support.text import listing
from ..feedback import as_one, missing, unchecked
from .array_ops import METHODS, NEW_OPS, ODD, ArrayForm, old_forms
from .array_trial import ArrayTrial, spelled
from .engine_report import EngineReport, OpRow

_BROADCAST = (
    "Broadcasting uses one entry for several outputs. Each of them sends a share back, so the "
    "gradient is summed over every axis that was added or stretched, and over no other."
)
_OVERWRITES = (
    "The op is right alone, but here one array goes through it twice. Its gradient is the sum of "
    "both shares, and one of them has replaced the other."
)
_SILENT = (
    "{0} is written for matrices. On the shapes {1} and {2} it gives a wrong gradient without an "
    "error, so let the forward pass refuse {3}."
)
_SHARED = (
    "Assigning an array does not copy it. Two nodes now hold the very same gradient, so a share "
    "that is added to one of them in place lands in the other too."
)


def is_meant_for_arrays(dialect: Dialect) -> bool:
    """An engine of single numbers takes arrays by accident, and is not to be blamed for them."""
    spelling, node = dialect.spelling, dialect.spelling.node
    if spelling.holder != "{}" or any(hasattr(node, x) for x in ("__matmul__", "matmul", "shape")):
        return True
    with suppress(TheirError, ReadError):
        has_sum = bool(spelling.find("sum") and takes(node.sum, 0))
        return has_sum or dialect.array(spelling.new(np.ones(ODD)), "grad").shape == ODD
    return False


def add_arrays(report: EngineReport, dialect: Dialect, insist: bool, needed: bool) -> None:
    """Unless one is to `insist`, arrays that cannot be tried are no slip."""
    search = _Search(dialect, report)
    if (obstacle := search.obstacle()) is None:
        search.try_ops()
        report.found += map(missing, search.lacking() if needed else ())
    elif obstacle.kind == "shared":
        _blame_sharing(report, obstacle)
    elif obstacle.kind != "unchecked":
        report.found.append(obstacle)
    elif needed and not report.found and not dialect.spelling.find("sum"):
        report.found.append(missing("sum"))
    elif insist and not report.found:
        report.found.append(obstacle)
    else:
        report.untried.append(f"arrays ({obstacle.headline[0].lower()}{obstacle.headline[1:-1]})")
    if len(report.found) > 1:
        report.found = [slip for slip in report.found if slip.kind != "unchecked"] or report.found


def _blame_sharing(report: EngineReport, shared: Slip) -> None:
    """On single numbers a shared array passes for other bugs, which have to wait for it."""
    others = [s for s in report.found if s.kind not in ("order", "overwrites", "upstream")]
    waiting = {s.op for s in report.found} - {s.op for s in others}
    report.found = [shared, *others]
    for op in waiting:
        report.put(OpRow(op, "unchecked", "fix + first"))
    report.put(OpRow("+", "wrong", shared.kind))


class _Search:
    def __init__(self, dialect: Dialect, report: EngineReport) -> None:
        self.dialect, self.report = dialect, report
        self.statuses = {row.op: row.status for row in report.rows}  # on single numbers
        self.wrong: dict[str, tuple[Slip, ArrayTrial]] = {}
        self.right: dict[str, list[ArrayTrial]] = {}

    def obstacle(self) -> Slip | None:
        """Why no op can be tried."""
        leaf = ArrayTrial(self.dialect, "sum or *", ArrayForm((ODD,), ["a"]), "a")
        if not leaf.runs():
            return unchecked(f"no {self.report.subject} can be made from an array and read back")
        if self.statuses["backward"] != "missing" and (shared := self._shared_gradient()):
            return shared
        if self.statuses["backward"] != "ok" or self.statuses["*"] == "wrong":
            return unchecked("backward and * must first be right on single numbers")
        if self.dialect.seeding(ODD):
            return None
        leaf.way = self.dialect.seedings()[0]
        if leaf.runs(*leaf.seeded(np.ones(ODD))[:-1]) and (slip := leaf.slip()):
            return slip
        return unchecked("arrays are tried through (out * dout).sum(), which it does not have")

    def try_ops(self) -> None:
        """Of the ops that take single numbers, only those that passed on them are tried."""
        report = self.report
        for op in [*(op for op in OPS if self.statuses[op] == "ok"), *NEW_OPS]:
            lacks = listing(dict.fromkeys(self._try_forms(op)), 3)
            if op in NEW_OPS and op not in self.wrong and self.right[op]:
                self._try_twice(op, self.right[op][0])
            report.put(self._row(op, lacks))
            report.tried += [op] * (op in NEW_OPS and bool(self.right[op] or op in self.wrong))
        report.found += self._slips()

    def lacking(self) -> Iterator[str]:
        yield from (op for op in ("@", "sum") if not self.right[op] and op not in self.wrong)
        broadcasts = any(trial.broadcasts for trial in self.right.get("+", ()))
        if not broadcasts and "+" not in self.wrong and self.statuses["+"] != "wrong":
            yield "broadcasting"

    def _try_forms(self, op: str) -> list[str]:
        """This returns what the op is not meant for. What its forward pass refuses is no bug."""
        lacks, self.right[op] = [], []
        for form in NEW_OPS.get(op) or old_forms(op, self.dialect.spelling.calls):
            trial = spelled(self.dialect, op, form)
            slip = trial.slip() if trial and trial.way else missing(op)
            is_extra = op in NEW_OPS and bool(form.family)
            if slip is None:
                self.right[op] += [trial] if trial else []
            elif slip.kind == "missing" or (slip.kind == "raises" and is_extra):
                is_plain_number = form.family == "broadcasting" and len(form.shapes) == 1
                lacks += [] if is_plain_number else [form.family or form.spellings[0]]
            elif is_extra and form.family in lacks:
                self._note_once(op, _SILENT.format(op, *form.shapes, form.family))
            elif trial:
                self.wrong[op] = slip, trial
                break
        return lacks

    def _note_once(self, op: str, note: str) -> None:
        if not any(older.startswith(f"{op} is written") for older in self.report.notes):
            self.report.notes.insert(0, note)

    def _row(self, op: str, lacks: str) -> OpRow:
        if op in self.wrong:
            return OpRow(op, "wrong", self.wrong[op][0].kind)
        older = next((row.note for row in self.report.rows if row.op == op), None)
        if older is None and not self.right[op]:
            return OpRow(op, "missing")
        lacks = lacks if self.right[op] else "arrays"
        return OpRow(op, "ok", "; ".join(filter(None, [older, lacks and f"not for {lacks}"])))

    def _try_twice(self, op: str, once: ArrayTrial) -> None:
        if self.statuses["+"] != "ok" or ("+" in self.wrong and not self.wrong["+"][1].broadcasts):
            return
        both = (Expr(f"({once.code})") + Expr(f"({once.code})")).code(self.dialect.spelling.calls)
        twice = ArrayTrial(self.dialect, op, once.form, both, lambda x: 2 * once.truth(x))
        for name in twice.leaves if twice.runs() else ():
            found = judge(twice.function(), name)
            if found.kind == "factor" and abs(found.factor - 0.5) < 1e-3:
                slip = twice.told(found._replace(kind="lost_paths"), name)
                self.wrong[op] = replace(slip, explanation=_OVERWRITES), once
                return

    def _shared_gradient(self) -> Slip | None:
        """A sum hands one gradient to both operands, and may hand them the very same array."""
        # The leaf that is used once suffers. Where a gradient is overwritten, it is the other.
        sums = (a + b + a, "b"), (a + (a + b), "b"), (a + b + b, "a"), (b + (a + b), "a")
        for expr, once in sums:
            code, truth = expr.code(self.dialect.spelling.calls), partial(eval, expr.code(), {})
            trial = ArrayTrial(self.dialect, "+", ArrayForm((ODD, ODD), []), code, truth)
            if self._shares(trial) and (found := judge(trial.function(), once)).kind == "factor":
                what = "In +, two nodes share one gradient array, and it is changed."
                slip = trial.told(found, once)
                return replace(slip, kind="shared", headline=what, explanation=_SHARED)
        return None

    def _shares(self, trial: ArrayTrial) -> bool:
        ran = trial.runs() and trial.way and trial.runs(*trial.seeded(np.ones(ODD)))
        one, other = (ran and self.dialect.held(ran[name], "grad") for name in "ab")
        return type(one) is type(other) is np.ndarray and np.shares_memory(one, other)

    def _slips(self) -> list[Slip]:
        """An op that is built from a broken one waits, and a slip in broadcasting is told once."""
        codes = {op: {*self._codes(op)} - {None} for op in self.wrong}
        groups: dict[object, list[Slip]] = {}
        for op, (slip, trial) in self.wrong.items():
            parts = [other for other in codes if (codes[other] - codes[op]) & trial.calls.keys()]
            if slip.kind == "value":  # which no backward step can spoil
                parts = [other for other in parts if self.wrong[other][0].kind == "value"]
            if parts:
                self.report.put(OpRow(op, "unchecked", f"fix {parts[0]} first, which it relies on"))
            elif trial.form.family == "broadcasting":
                groups.setdefault((slip.kind,), []).append(replace(slip, explanation=_BROADCAST))
            else:
                groups[op] = [slip]
        return [*map(as_one, groups.values())]

    def _codes(self, op: str) -> Iterator[Any]:
        if op in OPS:
            yield code_of(self.dialect.spelling.method_for(OPS[op][0].expr))
        for name in METHODS.get(op) or SPELLINGS[op]:
            method = getattr(type(self.dialect.spelling.node), name, None)
            yield code_of(getattr(method, "fget", method)) if method else None
