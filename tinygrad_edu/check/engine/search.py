"""Find the bugs of an engine by their causes.

Each op is tried alone first, where nothing else can be at fault. It is then tried below an op that
passed, which shows whether it uses the gradient from above, and beside one, which shows whether it
adds. Only ops that pass all three are used to try the order of the backward pass.
"""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout
from typing import Any

from ...support.text import listing
from .ops import DIAMONDS, OPS, OTHER_NAMES, Form
from .report import EngineReport, EngineSlip, OpRow, slip_from
from .trial import Engine, Trial, describe, same

_ROOT_CAUSE_FIRST = ["seed", "order", "overwrites", "upstream", "raises", "value", "derivative"]
_REPEATS = 6  # a set's order changes from one run to the next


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


class _Search:
    def __init__(self, engine: Engine, node: Any) -> None:
        self.engine = engine
        self.found: dict[tuple[str, str], Trial] = {}  # by op and kind, the smallest that shows it
        self.trials: dict[str, list[Trial]] = {}  # of each op alone
        self.refusals: dict[str, Trial] = {}  # the crash of a form that an op need not take
        self.lacks: dict[str, list[str]] = {op: [] for op in OPS}
        self.forms = {op: [f for f in OPS[op] if hasattr(node, f.method)] for op in OPS}
        self.codes = {op: {engine.code_of(node, f.method) for f in OPS[op]} for op in OPS}
        self.uses: dict[str, set[str]] = {}  # the ops that an op is built from

    def report(self, required: list[str]) -> EngineReport:
        self._backward_itself()
        for op in OPS:
            self._alone(op)
        if self.engine.backward:
            for op in self.trials:
                self._below_another(op)
                self._beside_another(op)
            self._diamonds()
        waits = {op: self._drop_what_others_explain(op) for op in self.trials}
        keys = sorted(self.found, key=lambda key: _ROOT_CAUSE_FIRST.index(key[1]))
        slips = [slip_from(kind, op, self.found[op, kind], self.engine) for op, kind in keys]
        rows = [self._row(op, waits.get(op, "")) for op in ["backward", *OPS]]
        required = ["backward", *(required or ([] if self.trials else ["+"]))]
        lacking = {row.op for row in rows if row.status == "missing"}
        slips += (EngineSlip("missing", op) for op in required if op in lacking)
        return EngineReport(self.engine.name, rows, slips, [] if slips else [*self._notes()])

    def _backward_itself(self) -> None:
        """On a lone leaf no op is involved. Whether it matters shows on the smallest real graph."""
        engine = self.engine
        leaf = engine.run({"a": 3.0}, "out = a")
        if isinstance(leaf.error, NotImplementedError):
            engine.backward = ""
        elif leaf.error or leaf.wrong:
            tried = (
                self._try(form, form.points[0])
                for op in ("*", "+", *OPS)
                for form in self.forms[op][:1]
            )
            real = [trial for trial in tried if "out" in trial.got]
            if leaf.error and all(trial.crash == leaf.crash for trial in real):
                self.found["backward", "raises"], engine.backward = leaf, ""
            elif not leaf.error and not any(self._root_has_gradient(trial) for trial in real):
                failing = [t for t in real if t.wrong and not any(map(t.got.get, t.leaves))]
                if failing or not real:
                    self.found["backward", "seed"] = (failing or [leaf])[0]
                    engine.before_backward = [f"out.{engine.grad} = 1.0  # since backward does not"]

    def _root_has_gradient(self, trial: Trial) -> bool:
        return self.engine.foreign.get(trial.nodes["out"], "grad") != 0

    def _try(self, form: Form, point: tuple[float, ...]) -> Trial:
        return self.engine.run(dict(zip("ab", point)), f"out = {form.code}")

    def _alone(self, op: str) -> None:
        for form in self.forms[op]:
            trials = [self._try(form, point) for point in form.points]
            if all(trial.declined for trial in trials):
                self.lacks[op].append(form.code)
            elif form.optional and not any(trial.got for trial in trials):
                self.lacks[op].append(form.code)
                self.refusals.setdefault(op, trials[0])
            else:
                self.trials.setdefault(op, []).extend(trials)
        if op in self.refusals and op not in self.trials:
            self.trials[op] = [self.refusals[op]]
        for trial in self.trials.get(op, ()):
            if trial.error:  # where a refused form is needed after all, that one is at fault
                for other, refusal in self.refusals.items():
                    if refusal.crash.split("\n")[-1] == trial.crash.split("\n")[-1]:
                        self.found.setdefault((other, "raises"), refusal)
                self.found.setdefault((op, "raises"), trial)
            elif trial.wrong:
                self.found.setdefault(
                    (op, "value" if "out" in trial.wrong else "derivative"), trial
                )
        if (op, "value") in self.found:  # which brings wrong gradients with it
            self.found.pop((op, "derivative"), None)
        called = {code for trial in self.trials.get(op, ()) for code in trial.called}
        self.uses[op] = {other for other in OPS if (self.codes[other] - self.codes[op]) & called}

    def _sound(self, *kinds: str) -> list[str]:
        """The ops that are built from no other, and have none of these bugs."""
        bugs = {op for op, kind in self.found if kind in ("raises", "value", "derivative", *kinds)}
        return [op for op in self.trials if not self.uses[op] and op not in bugs]

    def _firsts(self, op: str) -> Iterator[tuple[str, Trial]]:
        """Each form of the op that runs, at its first point."""
        forms: dict[str, Trial] = {}
        for trial in self.trials[op]:
            if not trial.error:
                forms.setdefault(trial.lines[0].removeprefix("out = "), trial)
        return iter(forms.items())

    def _below_another(self, op: str) -> None:
        outers = {"*": "c * u", "**": "u ** 3", "exp": "u.exp()", "tanh": "u.tanh()", "neg": "-u"}
        outer = next((outers[other] for other in outers if other in self._sound()), "")
        for code, alone in self._firsts(op) if outer else ():
            extra = {"c": 3.0} if outer == outers["*"] else {}
            trial = self.engine.run({**alone.leaves, **extra}, f"u = {code}", f"out = {outer}")
            for name in alone.leaves if not trial.error and "out" not in trial.wrong else ():
                slope, got = alone.got[name], trial.got[name]
                if not same(got * alone.right[name], slope * trial.right[name]):
                    # No gradient gets this deep if the nodes are visited the wrong way round.
                    key = ("backward", "order") if got == 0 else (op, "upstream")
                    self.found.setdefault(key, trial)

    def _beside_another(self, op: str) -> None:
        """The root hands an operand a share. Does the op, which comes later, keep it?"""
        joins = [sign for sign in "+*" if sign in self.trials]
        for code, alone in self._firsts(op):
            if code.endswith("b") and op in "+*":
                twice = self.engine.run({"a": 3.0}, f"out = a {op} a")
                if (
                    not twice.error
                    and not alone.wrong
                    and same(2 * twice.got["a"], twice.right["a"])
                ):
                    self.found.setdefault((op, "overwrites"), twice)
            for name, sign in ((name, sign) for name in alone.leaves for sign in joins):
                leaves, first = alone.leaves, f"u = {code}"
                apart = self.engine.run({**leaves, "c": leaves[name]}, first, f"out = u {sign} c")
                both = self.engine.run(leaves, first, f"out = u {sign} {name}")
                if not (apart.error or both.error) and apart.got["c"] and apart.got[name]:
                    if same(both.got[name], apart.got[name]):
                        self.found.setdefault((op, "overwrites"), both)
                    break

    def _diamonds(self) -> None:
        signs = [sign for sign in "*+" if sign in self._sound("overwrites", "upstream")]
        if not signs or ("backward", "order") in self.found:
            self.lacks["backward"] = [] if signs else ["order"]
            return
        failures: list[list[Trial]] = []
        for lines in DIAMONDS:
            code = [line.replace("*", signs[0]).replace("+", signs[-1]) for line in lines]
            trials = [self.engine.run({"a": 1.5, "b": 2.0}, *code) for _ in range(_REPEATS)]
            failures.append([trial for trial in trials if trial.error or trial.wrong])
        if failing := max(failures, key=len):  # the first that always fails, if one does
            self.found["backward", "raises" if failing[0].error else "order"] = failing[0]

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
            twice = run(
                {"a": 3.0, "b": 5.0}, "out = (a + b) + b", self.engine.backward, right=False
            )
            if twice.got.get("a", 1) not in (1, 2):
                yield (
                    "A second backward() on one graph counts the inner nodes' old gradients again, "
                    "as micrograd does. Build the graph anew for each step."
                )
            deep = run({"a": 1.0}, "out = a", "for _ in range(3000): out = out + a", right=False)
            if isinstance(deep.error, RecursionError):
                yield "A chain of 3,000 ops passes Python's recursion limit, as a long sum would."
