"""What `check_engine` returns: a row for each op, and the words for each bug."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ...check.slip import Slip
from ...engine import Value
from ...foreign.dialect import Dialect
from ...foreign.errors import ReadError
from ...foreign.expressions import Expr
from ...foreign.mirror import Mirror
from ...support.text import number
from ..feedback import Report
from .trial import Rig, Trial, same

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
        "When the op comes last, the gradient from above is 1, and is not missed. Anywhere else "
        "the chain rule scales its local derivative by the gradient of its own result.",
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
    "stops": (
        "the gradient goes no further than the operand",
        "After another op it does go on. Either this op's result does not remember the operand as "
        "a parent, or the op replaces the operand's own backward step.",
    ),
    "on the operand": (
        "the backward step is attached to an operand",
        "An operand can be used by many ops, and each would replace the step of the one before. "
        "A step belongs to the one node that the op makes.",
    ),
    "two calls": (
        "one call disturbs another",
        "Each of the two is right alone, and they have no operand in common. Look for something "
        "that a call keeps for its backward step, in a place where the next call replaces it.",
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
    "twice": (
        "a node hands its gradient on twice",
        "The gradient is exactly double. Either backward gives the node two turns, or the op "
        "after it runs the node's step as well. Each step must run once.",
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
    "every node": (
        "every node is taken for the result",
        "Only the node on which you call backward starts at 1. Here backward calls itself on the "
        "parents, and each of them starts at 1 again, whatever it has been handed.",
    ),
    "constant": (
        "a constant operand stops the gradient of the other",
        "Only one operand wants a gradient here. The result lies on the way to that operand, "
        "whichever side it stands on, and so the result needs a gradient too.",
    ),
    "no number": (
        "the {what} is a {type}, not a number",
        "Arithmetic with a node gives a node. Follow your code with these numbers, and look for "
        "the place where something else is used in place of the number that it holds.",
    ),
    "no node": (
        "it returns {type}",
        "An op must hand its new node to its caller. A Python function that ends without saying "
        "what it returns gives None.",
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


@dataclass(repr=False)
class EngineReport(Report):
    rows: list[OpRow] = field(default_factory=list)

    def put(self, row: OpRow) -> None:
        self.rows = [*({old.op: old for old in self.rows} | {row.op: row}).values()]

    def _tried_lines(self) -> list[str]:
        """An op that is missing is told only if it was asked for, and then as a slip."""
        groups: dict[str, list[str]] = {"ok": [], "wrong": [], "unchecked": []}
        for op, status, note in self.rows:
            is_usual = (op, status) == ("**", "ok")  # few engines take a node as the exponent
            groups.get(status, []).append(f"{op} ({note})" if note and not is_usual else op)
        return [f"{status}: {', '.join(ops)}" for status, ops in groups.items() if ops]


def crash_slip(op: str, code: str, crash: str, why: str = "", result: str = "") -> Slip:
    heading, explanation = _CLOSER.get(why) or _WORDS["raises"]
    headline = f"In {op}, {heading.format(type=result)}."
    return Slip(
        "raises", headline, crash, explanation, code, op, cause=(why, result) if why else crash
    )


def slip_from(kind: str, op: str, trial: Trial, rig: Rig) -> Slip:
    if trial.crash and kind == "raises":
        return crash_slip(op, trial.code, trial.crash, trial.why, trial.no_numbers.get("out", ""))
    wrong = ["out"] if kind == "value" else [name for name in trial.wrong if name != "out"]
    why = trial.why or _why(kind, trial, wrong, rig)
    heading, explanation = _CLOSER.get(why) or _WORDS[kind]
    for name in (name for name in wrong if name in trial.no_numbers):
        what = "value" if name == "out" else "gradient"
        heading = heading.format(what=what, type=trial.no_numbers[name])
    code, facts = _shown(trial, wrong, rig.dialect)
    if kind == "order" and isinstance(rig.dialect.roles.held(trial.nodes["out"], "parents"), set):
        facts.append("A set has no fixed order, so another run may give other numbers.")
    cause = (kind, why) if why or kind in ("overwrites", "upstream") else None
    picture = _evidence(trial, wrong, rig.dialect)
    return Slip(
        kind, f"In {op}, {heading}.", "\n".join(facts), explanation, code, op, picture, cause
    )


def _shown(trial: Trial, wrong: list[str], dialect: Dialect) -> tuple[str, list[str]]:
    """The lines to paste, and what they print."""
    facts, shown = [trial.crash] if trial.crash else [], []
    for name in wrong:
        place = f"{name}.{dialect.data if name == 'out' else dialect.grad}"
        got, right = (number(x[name] * trial.scale, 6) for x in (trial.got, trial.right))
        held = trial.no_numbers.get(name)
        shown.append(f"type({place}).__name__" if held else place)
        facts.append(f"{place} is {f'a {held}' if held else got}, but should be {right}.")
    return f"{trial.code}\nprint({', '.join(shown)})" if shown else trial.code, facts


def _why(kind: str, trial: Trial, wrong: list[str], rig: Rig) -> str:
    if trial.no_numbers.keys() & wrong:
        return "no number"
    if kind == "derivative" and not any(trial.got[name] for name in wrong):
        return "none arrives"
    if kind == "value" and (form := trial.steps["out"]).reflected:
        swapped = rig.run(trial.leaves, out=Expr(form.op, form.operands[::-1]))
        return "reversed" if same(swapped.right["out"], trial.got["out"]) else ""
    return ""


def _evidence(trial: Trial, wrong: list[str], dialect: Dialect) -> Evidence | None:
    try:
        mirror = Mirror(**dialect.roles.names)
        root = mirror.graph(trial.nodes["out"])
        for name in [*trial.leaves, *trial.steps]:
            mirror.image(trial.nodes[name]).label = name
    except ReadError:  # the parents cannot be found, so there is no picture
        return None
    corrections = {}
    for name in wrong:
        what, right = "value" if name == "out" else "grad", trial.right[name] * trial.scale
        corrections[mirror.image(trial.nodes[name])] = f"{what} should be {number(right)}"
    return Evidence(root, corrections)
