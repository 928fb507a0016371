"""What `check_engine` returns, and how it prints. It explains a bug, and never gives the mend."""

import html
import textwrap
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from ...autodiff.mirror import Mirror
from ...engine import Value
from ...support.text import Printed, count, html_lines, listing, number, picture_of
from .trial import Engine, Trial

# For each kind of bug: a heading, and why it gives wrong numbers.
_WORDS = {
    "seed": (
        "the gradient of the result is never set",
        "Every gradient is a product that starts from the result's own. While that is 0, every "
        "product is 0; ask how much the result changes when it changes by 1.",
    ),
    "order": (
        "the nodes are not visited in the right order",
        "A node's gradient is complete only when every node that uses it has had its turn. It must "
        "hand that gradient on after all of them, and exactly once.",
    ),
    "overwrites": (
        "a gradient is overwritten",
        "A node that is used twice affects the result along two paths, and its gradient is the sum "
        "of both. Here the share that came last replaced the one before it.",
    ),
    "upstream": (
        "the gradient from above is left out",
        "The op is right when it comes last, where the gradient from above is 1. Anywhere else the "
        "chain rule scales its local derivative by the gradient of its own result.",
    ),
    "derivative": (
        "the local derivative is wrong",
        "The value is right and no other op is involved, so the fault is in this op's backward "
        "step. Differentiate the op on paper, and compare at these numbers.",
    ),
    "value": (
        "the value is wrong",
        "The forward pass gives another number, before any gradient is involved. Work the "
        "expression out by hand, and follow your code with the same numbers.",
    ),
    "raises": (
        "it crashes",
        "These are ordinary numbers, for which it should give a result. Run the lines above, and "
        "read the error from its last line up.",
    ),
}
# Where the evidence singles out a cause within a kind.
_CLOSER = {
    "none arrives": (
        "no gradient gets through",
        "The value is right, but no gradient reaches this operand. Check that the result remembers "
        "it as a parent, and that the op's backward step is attached to the result and is run.",
    ),
    "no parent": (
        "the result does not remember an operand as its parent",
        "The operand gets its gradient, but backward cannot find it, so it never hands that on. "
        "Every operand must be among the parents of the result.",
    ),
    "on the operand": (
        "the backward step is attached to an operand",
        "An operand can be used by many ops, and each would replace the step of the one before. "
        "A step belongs to the one node that the op makes.",
    ),
    "called": (
        "the backward step of the result is None",
        "It should be a function that backward calls later. Check whether you call it at once and "
        "store what it returns.",
    ),
    "not run": (
        "the backward steps are not run as they should be",
        "This op's step gives the right gradients when it is called by hand. backward must call it "
        "exactly once, after the gradient of the result has been set.",
    ),
    "old nodes": (
        "nodes of an earlier graph are visited again",
        "The first backward pass is right, but it leaves something behind for the next. Look for a "
        "list or set that outlives the call, as a default argument does.",
    ),
    "fresh": (
        "a new node's gradient is not 0",
        "A gradient is a sum of the shares that arrive. Whatever it holds before the first of them "
        "ends up in the answer.",
    ),
    "other seed": (
        "the result starts with the wrong gradient",
        "Every gradient is a product that starts from the result's own. Ask how much the result "
        "changes when it changes by 1.",
    ),
    "reversed": (
        "the value is wrong",
        "With a plain number on the left, Python calls your method with the operands the other way "
        "round. That makes no difference to + and *, but it does here.",
    ),
}


class OpRow(NamedTuple):
    op: str
    status: str  # "ok", "wrong", "missing" or "unchecked"
    note: str = ""


class Evidence(NamedTuple):
    """The failing graph, and what to write on the nodes that are wrong."""

    root: Value
    corrections: dict[Value, str]


@dataclass(frozen=True, repr=False)
class EngineSlip(Printed):
    kind: str
    op: str
    code: str = ""
    _outcome: str = ""
    _why: str = ""
    _evidence: Evidence | None = field(default=None, compare=False)

    def _heading(self, ops: str = "") -> str:
        if self.kind == "missing":
            return f"Still to be written: {ops or self.op}"
        return f"In {ops or self.op}, {self._words()[0]}."

    def _text(self, ops: str = "") -> str:
        body = [
            textwrap.indent(self.code, "    "),
            self._outcome,
            textwrap.fill(self._words()[1], 80),
        ]
        return "\n".join([self._heading(ops), *(["", body[0], "", *body[1:]] if self.code else [])])

    def _words(self) -> tuple[str, str]:
        return _CLOSER.get(self._why) or _WORDS.get(self.kind, ("", ""))

    def _repr_html_(self, ops: str = "") -> str:
        parts = [f"<p><b>{html.escape(self._heading(ops))}</b></p>"]
        if self.code:
            parts += [f"<pre>{html.escape(self.code)}</pre>"]
            parts += [html_lines([*self._outcome.splitlines(), self._words()[1]])]
        if self._evidence:
            with suppress(OSError):  # without Graphviz, the words will do
                parts.append(picture_of(self._evidence)._as_img())
        return "".join(parts)


@dataclass(frozen=True, repr=False)
class EngineReport(Printed):
    _name: str
    rows: list[OpRow]
    slips: list[EngineSlip]  # the root cause first
    notes: list[str]

    @property
    def ok(self) -> bool:
        return not self.slips

    def __bool__(self) -> bool:
        return self.ok

    def _bugs(self) -> list[tuple[EngineSlip, str]]:
        """One idea that is wrong in several ops is told once."""
        groups: dict[object, list[EngineSlip]] = {}
        for slip in self.slips:
            one_idea = slip.kind in ("overwrites", "upstream", "missing") or slip._why
            crash = slip.kind == "raises" and slip._outcome  # the same error at the same line
            groups.setdefault((slip.kind, slip._why) if one_idea else crash or slip, []).append(
                slip
            )
        return [(same[0], listing((s.op for s in same), 30)) for same in groups.values()]

    def _verdict(self) -> str:
        if self.ok:
            return f"{self._name}: no bug found."
        n = sum(slip.kind != "missing" for slip, _ in self._bugs())
        if not n:
            return f"{self._name}: no bug so far, but it is not complete."
        return f"{self._name}: {count(n, 'bug')} found." + " Mend the first one first." * (n > 1)

    def _op_lines(self) -> list[str]:
        groups: dict[str, list[str]] = {"ok": [], "wrong": [], "unchecked": [], "missing": []}
        for op, status, note in self.rows:
            groups[status].append(f"{op} ({note})" if note else op)
        lines = [f"{status}: {', '.join(ops)}" for status, ops in groups.items() if ops]
        return lines + [f"note: {note}" for note in self.notes]

    def _text(self) -> str:
        ops = "\n".join(
            textwrap.fill(line, 80, subsequent_indent="  ") for line in self._op_lines()
        )
        return "\n\n".join([self._verdict(), *(s._text(ops) for s, ops in self._bugs()), ops])

    def _repr_html_(self) -> str:
        bugs = "".join(slip._repr_html_(ops) for slip, ops in self._bugs())
        return f"{html_lines([self._verdict()])}{bugs}{html_lines(self._op_lines())}"


def slip_from(kind: str, op: str, trial: Trial, engine: Engine) -> EngineSlip:
    if trial.error:
        return EngineSlip(kind, op, trial.code, trial.crash, trial.why)
    wrong = ["out"] if kind == "value" else [name for name in trial.wrong if name != "out"]
    names = {name: f"{name}.{engine.data if name == 'out' else engine.grad}" for name in wrong}
    outcome = "\n".join(
        f"{shown} is {number(trial.got[name], 6)}, but should be {number(trial.right[name], 6)}."
        for name, shown in names.items()
    )
    why = trial.why
    if kind == "derivative" and not why and not any(trial.got[name] for name in wrong):
        why = "none arrives"
    elif kind == "value" and trial.lines[0].startswith("out = 2") and op not in "+*":
        swapped = engine.run(trial.leaves, f"out = a {op} 2").right["out"]
        why = "reversed" if abs(swapped - trial.got["out"]) < 1e-6 else ""
    code = f"{trial.code}\nprint({', '.join(names.values())})"
    return EngineSlip(kind, op, code, outcome, why, _evidence(trial, wrong, engine))


def _evidence(trial: Trial, wrong: list[str], engine: Engine) -> Evidence | None:
    try:
        mirror = Mirror(**engine.names)
        root = mirror.graph(trial.nodes["out"])
        for name in {*"abcuvwx", "out"} & trial.nodes.keys():
            mirror.image(trial.nodes[name]).label = name
    except Exception:  # the parents cannot be found, so there is no picture
        return None
    what = {name: "value" if name == "out" else "grad" for name in wrong}
    return Evidence(
        root,
        {
            mirror.image(trial.nodes[n]): f"{what[n]} should be {number(trial.right[n])}"
            for n in wrong
        },
    )
