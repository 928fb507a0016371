"""What `check_engine` returns: a row for each op, and the words for each bug."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...engine import Value
from ...foreign.adapter import Engine
from ...foreign.expressions import Expr
from ...foreign.mirror import Mirror
from ...support.text import listing, number
from ..feedback import Report, Slip
from .trial import Trial, run, same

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
class EngineSlip(Slip):
    _what: str = ""  # the headline, with {} for the op
    _idea: object = None  # slips that share one are told once


@dataclass(repr=False)
class EngineReport(Report):
    rows: list[OpRow] = field(default_factory=list)
    _arrays: "EngineReport | None" = None

    def _told(self) -> list[Slip]:
        groups: dict[object, list[Slip]] = {}
        for slip in self.slips:
            groups.setdefault(getattr(slip, "_idea", None) or slip, []).append(slip)
        return [_as_one(slips) for slips in groups.values()]

    def _statuses(self) -> dict[str, str]:
        return {row.op: row.status for row in self.rows}

    def _tried_lines(self) -> list[str]:
        groups: dict[str, list[str]] = {"ok": [], "wrong": [], "unchecked": [], "missing": []}
        for op, status, note in self.rows:
            groups[status].append(f"{op} ({note})" if note else op)
        return [f"{status}: {', '.join(ops)}" for status, ops in groups.items() if ops]


def _as_one(slips: list[Slip]) -> Slip:
    first, ops = slips[0], listing((slip.op for slip in slips), 30)
    if isinstance(first, EngineSlip):
        return replace(first, op=ops, headline=first._what.format(ops))
    return first


def missing_slip(op: str) -> Slip:
    what = "Still to be written: {}"
    return EngineSlip("missing", what.format(op), op=op, _what=what, _idea="missing")


def crash_slip(op: str, code: str, crash: str, why: str = "") -> Slip:
    heading, explanation = _CLOSER.get(why) or _WORDS["raises"]
    what = f"In {{}}, {heading}."
    return EngineSlip(
        "raises", what.format(op), crash, explanation, code, op, None, what, why or crash
    )


def slip_from(kind: str, op: str, trial: Trial, engine: Engine) -> Slip:
    if trial.error and kind == "raises":
        return crash_slip(op, trial.code, trial.crash, trial.why)
    wrong = ["out"] if kind == "value" else [name for name in trial.wrong if name != "out"]
    why = trial.why or _why(kind, trial, wrong, engine)
    heading, explanation = _CLOSER.get(why) or _WORDS[kind]
    facts, shown = [trial.crash] if trial.error else [], []
    for name in wrong:
        place = f"{name}.{engine.data if name == 'out' else engine.grad}"
        got, right = (number(x[name] * trial.scale, 6) for x in (trial.got, trial.right))
        if held := trial.no_numbers.get(name):
            heading = heading.format(what="value" if name == "out" else "gradient", type=held)
        shown.append(f"type({place}).__name__" if held else place)
        facts.append(f"{place} is {f'a {held}' if held else got}, but should be {right}.")
    if kind == "order" and isinstance(engine.foreign.held(trial.nodes["out"], "parents"), set):
        facts.append("A set has no fixed order, so another run may give other numbers.")
    code = f"{trial.code}\nprint({', '.join(shown)})" if shown else trial.code
    what, picture = f"In {{}}, {heading}.", _evidence(trial, wrong, engine)
    idea = (kind, why) if why or kind in ("overwrites", "upstream") else None
    evidence = "\n".join(facts)
    return EngineSlip(kind, what.format(op), evidence, explanation, code, op, picture, what, idea)


def _why(kind: str, trial: Trial, wrong: list[str], engine: Engine) -> str:
    if trial.no_numbers.keys() & wrong:
        return "no number"
    if kind == "derivative" and not any(trial.got[name] for name in wrong):
        return "none arrives"
    if kind == "value" and (form := trial.steps["out"]).reflected:
        swapped = run(engine, trial.leaves, out=Expr(form.op, form.operands[::-1]))
        return "reversed" if same(swapped.right["out"], trial.got["out"]) else ""
    return ""


def _evidence(trial: Trial, wrong: list[str], engine: Engine) -> Evidence | None:
    try:
        mirror = Mirror(**engine.names)
        root = mirror.graph(trial.nodes["out"])
        for name in [*trial.leaves, *trial.steps]:
            mirror.image(trial.nodes[name]).label = name
    except Exception:  # the parents cannot be found, so there is no picture
        return None
    corrections = {}
    for name in wrong:
        what, right = "value" if name == "out" else "grad", trial.right[name] * trial.scale
        corrections[mirror.image(trial.nodes[name])] = f"{what} should be {number(right)}"
    return Evidence(root, corrections)
