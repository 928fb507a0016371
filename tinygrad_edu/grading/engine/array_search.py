"""Try an engine on arrays: each op alone, then used twice. check/arrays/ names what is wrong."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...check.arrays.patterns import Finding, fits, judge
from ...check.arrays.slopes import Arrays, Function
from ...foreign.adapter import BACKWARD, Engine, code_of, compiled, takes
from ...foreign.expressions import OPS, SPELLINGS, Expr
from ...support.arrays import Array
from ...support.text import listing, vector
from ..feedback import Slip, unchecked
from ..layer.worked_entry import slip_of
from .array_ops import METHODS, NEW_OPS, ODD, ArrayForm, leaves_for, old_forms, right_value
from .engine_report import EngineReport, OpRow
from .trial import Calls, watch

_MISSING = Slip("missing", "")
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


def is_meant_for_arrays(engine: Engine) -> bool:
    """An engine of single numbers takes arrays by accident, and is not to be blamed for them."""
    node = engine.node
    if engine.holder != "{}" or any(hasattr(node, x) for x in ("__matmul__", "matmul", "shape")):
        return True
    with suppress(Exception):
        return bool(engine.find("sum") and takes(node.sum, 0)) or (
            np.shape(getattr(engine.new(np.ones(ODD)), engine.grad)) == ODD
        )
    return False


def try_arrays(engine: Engine, scalars: EngineReport) -> EngineReport:
    """Of the ops that take single numbers, only those that passed on them are tried."""
    statuses = scalars._statuses()
    report, search = EngineReport(f"{engine.name} on arrays"), _Search(engine, statuses)
    try:
        search.run(leaves_for("", ArrayForm((ODD,), [])), "a")
    except Exception:
        report.found = [unchecked(f"no {engine.name} can be made from an array and read back")]
        return report
    if shared := engine.backward and search.shared_gradient():
        report.found, report.rows = [shared], [OpRow("+", "wrong", shared.kind)]
        _blame_sharing(scalars, shared)
    elif statuses["backward"] != "ok" or statuses["*"] == "wrong":
        report.found = [unchecked("backward and * must first be right on single numbers")]
    elif not search.seed_for(ODD):
        report.found = [search.broken_seed()]
    else:
        ops = [*(op for op in OPS if statuses[op] == "ok"), *NEW_OPS]
        report.rows = [search.try_op(op) for op in ops]
        report.found, report.notes = search.slips(report.rows), [*search.notes.values()]
        if others := _other_methods(engine):
            report.untried.append(f"its other methods: {listing(others)}")
        report.tried = [row.op for row in report.rows if row.status in ("ok", "wrong")]
    return report


def _other_methods(engine: Engine) -> list[str]:
    known = {name for names in (METHODS | SPELLINGS).values() for name in names} | {"zero_grad"}
    own = (name for name, x in vars(type(engine.node)).items() if inspect.isfunction(x))
    public = (name for name in own if name[0] != "_" and not BACKWARD.search(name))
    return [name for name in public if name not in known and name.lower() not in known]


def _blame_sharing(scalars: EngineReport, shared: Slip) -> None:
    """On single numbers a shared array passes for other bugs, which have to wait for it."""
    others = [s for s in scalars.found if s.kind not in ("order", "overwrites", "upstream")]
    waiting = {s.op for s in scalars.found} - {s.op for s in others}
    if others != scalars.found:
        scalars.found = [shared, *others]
        for k, (op, *_) in enumerate(scalars.rows):
            if op == "+":
                scalars.rows[k] = OpRow(op, "wrong", shared.kind)
            elif op in waiting:
                scalars.rows[k] = OpRow(op, "unchecked", "mend + first")


def joined(scalars: EngineReport, insist: bool) -> EngineReport:
    """One report of the two. Unless one is to `insist`, arrays that cannot be tried are no slip."""
    if (arrays := scalars._arrays) is None:
        return scalars
    rows = {row.op: row for row in scalars.rows}
    for row in arrays.rows:
        if row.op not in rows or row.status in ("wrong", "unchecked"):
            rows[row.op] = row
        elif note := "not for arrays" if row.status == "missing" else row.note:
            rows[row.op] = rows[row.op]._replace(
                note="; ".join(filter(None, [rows[row.op].note, note]))
            )
    report = replace(scalars, rows=[*rows.values()], notes=arrays.notes + scalars.notes)
    report.untried = scalars.untried + arrays.untried
    if arrays._checked or (insist and scalars.ok):
        slips = [s for s in scalars.found if s.kind != "unchecked"] + arrays.found
        report.found = [*dict.fromkeys(slips)] or scalars.found
    else:
        why = arrays.slips[0].headline.rstrip(".")
        report.untried.append(f"arrays ({why[0].lower()}{why[1:]})")
    return report


class _Search:
    def __init__(self, engine: Engine, statuses: Mapping[str, str]) -> None:
        self.engine, self.statuses = engine, statuses
        self.wrong: dict[str, tuple[Slip, bool, Calls]] = {}  # and if it broadcast, and its calls
        self.notes: dict[str, str] = {}
        self._seeds: dict[tuple[int, ...], list[str]] = {}
        times = (Expr("out") * Expr("dout")).code(engine.calls)
        # The engine takes no dout. But the gradient of (out * dout).sum() by out is dout.
        self.ways = [
            [f"out = ({times}).sum()", engine.backward],
            [f"out = {times}", engine.backward],
        ]
        if engine.backward.startswith("out."):
            method = engine.backward.partition("(")[0]
            self.ways += [[f"{method}(dout.{engine.data})"], [f"{method}(dout)"]]

    def lines(self, leaves: Arrays, expr: str) -> list[str]:
        made = (f"{name} = {self.engine.leaf(x)}" for name, x in leaves.items())
        return ["import numpy as np", *made, f"out = {expr}"]

    def run(self, leaves: Arrays, expr: str, *more: str, calls: Calls | None = None) -> Any:
        """The variables after these lines. It raises if `out` is no node with numbers."""
        variables, read = dict(self.engine.scope), self.engine.foreign.array
        if calls is None:
            exec(compiled("\n".join(self.lines(leaves, expr))), variables)
        else:
            watch(self.lines(leaves, expr), variables, calls)
        if not self.engine.foreign.is_node(variables["out"]):
            raise TypeError("the result is no node")
        variables["value"] = read(variables["out"], "data")
        if not all(fits(x.shape, read(variables[n], "data").shape) for n, x in leaves.items()):
            raise ValueError("the engine gives its leaves another shape")
        exec(compiled("\n".join(more)), variables)
        return variables

    def seeding(self, way: list[str], dout: Array) -> list[str]:
        return [f"dout = {self.engine.leaf(dout, constant=True)}", *way]

    def function(self, leaves: Arrays, expr: str, right: Any, way: list[str]) -> Function:
        shape = self.run(leaves, expr)["value"].shape

        def backward(inputs: Arrays, dout: Array) -> dict[str, Any]:
            plain = way == [self.engine.backward]  # one number, with no way to scale it
            ran = self.run(inputs, expr, *(way if plain else self.seeding(way, dout)))
            scale = dout.item() if plain else 1
            return {name: scale * self._gradient(ran[name], inputs[name]) for name in inputs}

        return Function(leaves, lambda inputs: np.reshape(right(inputs), shape), backward)

    def _gradient(self, node: Any, x: Array) -> Array:
        """Some engines make every array a matrix, and some leave a gradient of 0 as None or 0."""
        data, gradient = (self.engine.foreign.array(node, role) for role in ("data", "grad"))
        if not gradient.ndim and not gradient:
            return np.zeros(x.shape)
        return gradient.reshape(x.shape) if gradient.shape == data.shape else gradient

    def _seeding_alone(self, shape: tuple[int, ...], way: list[str]) -> Finding:
        try:
            leaves = {"a": np.full(shape, 2.0)}
            return judge(self.function(leaves, "a", lambda inputs: inputs["a"], way), "a")
        except Exception as error:
            return Finding("raises", error=error)

    def seed_for(self, shape: tuple[int, ...]) -> list[str]:
        """The lines that send a dout of this shape back unharmed, if there are any."""
        if shape not in self._seeds:
            sound = (way for way in self.ways if self._seeding_alone(shape, way).kind == "ok")
            self._seeds[shape] = next(sound, [self.engine.backward] * ({*shape} <= {1}))
        return self._seeds[shape]

    def broken_seed(self) -> Slip:
        leaves, way = {"a": np.full(ODD, 2.0)}, self.ways[0]
        try:
            self.run(leaves, "a", *self.seeding(way, leaves["a"])[:-1])
        except Exception:
            return unchecked("arrays are tried through (out * dout).sum(), which it does not have")
        return self._slip("sum or *", self._seeding_alone(ODD, way), "a", leaves, "a", way)

    def try_op(self, op: str) -> OpRow:
        lacks, sound, forms = list[str](), [], NEW_OPS.get(op) or old_forms(op, self.engine.calls)
        for form in forms:
            broadcasts, is_extra = form.family == "broadcasting", op in NEW_OPS and form.family
            leaves, right = leaves_for(op, form), partial(right_value, op, form)
            expr, value, calls = self._spelling(form, leaves, right(leaves))
            way = self.seed_for(value.shape) if expr else []
            slip = self._judge(op, leaves, expr, right, way, value) if way else _MISSING
            if slip is _MISSING or (slip and slip.kind == "raises" and is_extra):
                if not broadcasts or len(leaves) == 2:  # single numbers have their own rows
                    lacks.append(form.family or form.spellings[0])
            elif slip and is_extra and form.family in lacks:
                self.notes.setdefault(op, _SILENT.format(op, *form.shapes, form.family))
            elif slip:
                self.wrong[op] = slip, broadcasts, calls
                return OpRow(op, "wrong", slip.kind)
            else:
                sound.append((leaves, expr, right, way, calls))
        if sound and op in NEW_OPS and (slip := self._twice(op, *sound[0][:-1])):
            self.wrong[op] = slip, False, sound[0][-1]
            return OpRow(op, "wrong", slip.kind)
        if not sound:
            return OpRow(op, "missing")
        return OpRow(op, "ok", f"not for {listing(dict.fromkeys(lacks), 3)}" if lacks else "")

    def _spelling(self, form: ArrayForm, leaves: Arrays, right: Array) -> tuple[str, Any, Calls]:
        """The spelling that the engine takes, by choice one that gives NumPy's numbers."""
        taken = []
        for expr in dict.fromkeys(form.spellings):
            with suppress(Exception):  # what the forward pass refuses is missing, and not wrong
                value = self.run(leaves, expr, calls=(calls := Calls()))["value"]
                if value.size == np.size(right):
                    taken.append((expr, value, calls))
                    if _same(value, right):
                        return taken[-1]
        return taken[0] if taken else ("", None, Calls())

    def _judge(
        self, op: str, leaves: Arrays, expr: str, right: Any, way: list[str], value: Array
    ) -> Slip | None:
        if not _same(value, right(leaves)):
            code = [*self.lines(leaves, expr), f"print(out.{self.engine.data})"]
            mine, true = vector(value.flat), vector(np.ravel(right(leaves)))
            facts = f"It holds {mine}, where NumPy gives {true}."
            idea = "The forward pass gives other numbers, before any gradient is involved."
            return Slip("value", f"In {op}, the value is wrong.", facts, idea, "\n".join(code), op)
        f = self.function(leaves, expr, right, way)
        for name in sorted(leaves, key=lambda name: leaves[name].size):  # what is broadcast, first
            found = judge(f, name)
            if isinstance(found.error, NotImplementedError):
                return _MISSING
            if found.kind not in ("ok", "unchecked"):
                return self._slip(op, found, name, leaves, expr, way)
        return None

    def _twice(self, op: str, leaves: Arrays, expr: str, right: Any, way: list[str]) -> Slip | None:
        if self.statuses["+"] != "ok" or ("+" in self.wrong and not self.wrong["+"][1]):
            return None
        both = (Expr(f"({expr})") + Expr(f"({expr})")).code(self.engine.calls)
        with suppress(Exception):
            f = self.function(leaves, both, lambda inputs: 2 * right(inputs), way)
            for name in leaves:
                if (found := judge(f, name)).kind == "factor" and abs(found.factor - 0.5) < 1e-3:
                    found = found._replace(kind="lost_paths")
                    slip = self._slip(op, found, name, leaves, both, way)
                    return replace(slip, explanation=_OVERWRITES)
        return None

    def shared_gradient(self) -> Slip | None:
        """A sum hands one gradient to both operands, and may hand them the very same array."""
        a, b, engine = Expr("a"), Expr("b"), self.engine
        leaves = leaves_for("+", ArrayForm((ODD, ODD), []))
        # The leaf that is used once suffers. Where a gradient is overwritten, it is the other.
        for expr, once in (
            (a + b + a, "b"),
            (a + (a + b), "b"),
            (a + b + b, "a"),
            (b + (a + b), "a"),
        ):
            with suppress(Exception):
                code, way = expr.code(engine.calls), self.seed_for(ODD)
                ran = self.run(leaves, code, *self.seeding(way, np.ones(ODD)))
                f = self.function(leaves, code, partial(eval, expr.code(), {}), way)
                shared = np.shares_memory(*(getattr(ran[name], engine.grad) for name in leaves))
                if shared and (found := judge(f, once)).kind == "factor":
                    slip = self._slip("+", found, once, leaves, code, way)
                    what = "In +, two nodes share one gradient array, and it is changed."
                    return replace(slip, kind="shared", headline=what, explanation=_SHARED)
        return None

    def _slip(
        self, op: str, found: Finding, name: str, leaves: Arrays, expr: str, way: list[str]
    ) -> Slip:
        slip, shape = (
            slip_of(found, name, leaves[name].shape),
            self.run(leaves, expr)["value"].shape,
        )
        dout = found.shares.dout if found.shares else np.ones(shape)
        if way == [self.engine.backward]:
            way = [way[0], f"{name}.{self.engine.grad} *= dout.{self.engine.data}"]
        shown = f"print({name}.{self.engine.grad})"
        code = "\n".join([*self.lines(leaves, expr), *self.seeding(way, dout), shown])
        return replace(slip, headline=f"In {op}, t{slip.headline[1:]}", code=code, op=op)

    def slips(self, rows: list[OpRow]) -> list[Slip]:
        """An op that is built from a broken one waits, and a slip in broadcasting is told once."""
        codes = {op: {*self._codes(op)} - {None} for op in self.wrong}
        groups: dict[object, list[Slip]] = {}
        for k, (op, *_) in enumerate(rows):
            if op in self.wrong:
                slip, broadcasts, calls = self.wrong[op]
                parts = [x for x in codes if (codes[x] - codes[op]) & calls.keys()]
                if slip.kind == "value":  # which no backward step can spoil
                    parts = [x for x in parts if self.wrong[x][0].kind == "value"]
                if parts:
                    rows[k] = OpRow(op, "unchecked", f"mend {parts[0]} first, which it relies on")
                elif broadcasts:
                    slip = replace(slip, explanation=_BROADCAST)
                    groups.setdefault((slip.kind, _BROADCAST), []).append(slip)
                else:
                    groups[op] = [slip]
        return [_as_one(slips) for slips in groups.values()]

    def _codes(self, op: str) -> Iterator[Any]:
        for name in METHODS.get(op) or SPELLINGS[op]:
            method = getattr(type(self.engine.node), name, None)
            yield code_of(getattr(method, "fget", method)) if method else None


def _as_one(slips: list[Slip]) -> Slip:
    first, ops = slips[0], listing(slip.op for slip in slips)
    return replace(first, op=ops, headline=first.headline.replace(first.op, ops, 1))


def _same(value: Array, right: Array) -> bool:
    return bool(np.allclose(value.ravel(), np.ravel(right), rtol=1e-4, atol=1e-6))
