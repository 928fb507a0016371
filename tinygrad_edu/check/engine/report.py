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
    "missing": ("", ""),
}
_NONE_ARRIVES = (
    "The value is right, but no gradient reaches this operand. Check that the result remembers it "
    "as a parent, and that the op's backward step is attached to the result and is run."
)
_REVERSED = (
    "With a plain number on the left, Python calls your method with the operands the other way "
    "round. That makes no difference to + and *, but it does here."
)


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
        return f"In {ops or self.op}, {_WORDS[self.kind][0]}."

    def _text(self, ops: str = "") -> str:
        body = [
            textwrap.indent(self.code, "    "),
            self._outcome,
            textwrap.fill(self._reason(), 80),
        ]
        return "\n".join([self._heading(ops), *(["", body[0], "", *body[1:]] if self.code else [])])

    def _reason(self) -> str:
        return self._why or _WORDS[self.kind][1]

    def _repr_html_(self, ops: str = "") -> str:
        parts = [f"<p><b>{html.escape(self._heading(ops))}</b></p>"]
        if self.code:
            parts += [f"<pre>{html.escape(self.code)}</pre>"]
            parts += [html_lines([*self._outcome.splitlines(), self._reason()])]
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
            one_idea = (
                slip.kind in ("overwrites", "upstream", "missing") or slip._why == _NONE_ARRIVES
            )
            groups.setdefault(slip.kind if one_idea else slip, []).append(slip)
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
        return EngineSlip(kind, op, trial.code, trial.crash)
    wrong = ["out"] if kind == "value" else [name for name in trial.wrong if name != "out"]
    names = {name: f"{name}.{engine.data if name == 'out' else engine.grad}" for name in wrong}
    outcome = "\n".join(
        f"{shown} is {number(trial.got[name], 6)}, but should be {number(trial.right[name], 6)}."
        for name, shown in names.items()
    )
    why = ""
    if kind == "derivative" and not any(trial.got[name] for name in wrong):
        why = _NONE_ARRIVES
    elif kind == "value" and trial.lines[0].startswith("out = 2") and op not in "+*":
        swapped = engine.run(trial.leaves, f"out = a {op} 2").right["out"]
        why = _REVERSED if abs(swapped - trial.got["out"]) < 1e-6 else ""
    code = f"{trial.code}\nprint({', '.join(names.values())})"
    return EngineSlip(kind, op, code, outcome, why, _evidence(trial, wrong, engine))


def _evidence(trial: Trial, wrong: list[str], engine: Engine) -> Evidence | None:
    try:
        mirror = Mirror(**engine.names)
        root = mirror.graph(trial.nodes["out"])
        for name in {*trial.leaves, "u", "v", "w", "out"} & trial.nodes.keys():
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
