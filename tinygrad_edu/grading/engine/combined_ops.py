"""Each op with another that has passed: above it, below it and beside it. Then the order."""

from collections.abc import Mapping
from contextlib import suppress
from inspect import isfunction
from itertools import chain
from typing import Any

from ...foreign.errors import ReadError
from ...foreign.expressions import Expr, a, b, c, u, v, w, x
from ...foreign.spelling import evaluate
from .single_ops import Case
from .trial import Trial, same

_REPEATS = 6  # a set's order changes from one run to the next
# Graphs in which a node is used twice, smallest first. Each walk that is not topological trips on
# one of them. In the last two, two nodes have the same number.
_DIAMONDS = [
    {"u": a * b, "out": u * u + u},
    {"u": a * b, "out": u + u * u},
    {"u": a * b, "out": u * b * a + u},
    {"u": a * b, "out": u + a * (b * u)},
    {"u": a * b, "v": u * a + u, "out": v * u + v * b * v},
    {"u": a * b, "v": u + a * u, "w": v + u * (v * b), "out": u * w + (w * v + w) * a},
    {"u": a * b, "v": b * a, "out": u * a + v},
    {"u": a * b, "v": b * a, "out": u + v},
]


def try_twice(case: Case, op: str) -> None:
    """An op that hangs its backward step on its operand works once, and only once."""
    engine = case.spelling
    for form, alone in case.firsts(op):
        nodes = {name: engine.new(number) for name, number in alone.leaves.items()}
        evaluate(
            form.code(engine.calls), engine.scope | nodes
        )  # with no backward, which may clear the steps away
        if _functions_in(nodes["a"]) != _functions_in(engine.new(1.0)):
            for sign in (sign for sign in "+*" if sign in case.trials):
                trial = case.run(alone.leaves, u=form, v=form, out=Expr(sign, (u, v)))
                if trial.wrong:
                    case.blame(op, "derivative", trial, "on the operand")


def _functions_in(node: object) -> set[object]:
    return {held.__code__ for held in getattr(node, "__dict__", {}).values() if isfunction(held)}


def try_constant(case: Case, op: str) -> None:
    """If one operand wants no gradient, does the other still get its own?"""
    for form, alone in (
        case.firsts(op) if case.spelling.leaf(1) != case.spelling.leaf(1, True) else ()
    ):
        for name in "ab" if form.operands == (a, b) and not alone.wrong else ():
            trial = case.run(alone.leaves, constant=name, out=form)
            # Many engines refuse to run backward from a result that wants no gradient.
            wants = getattr(trial.nodes.get("out"), "requires_grad", True)
            if trial.wrong or (trial.crash and not wants):
                case.blame(op, "derivative", trial, "constant")


def try_above(case: Case, op: str) -> None:
    """Does the gradient go on through an operand that is itself computed?"""
    sign = next((sign for sign in "*+" if sign in case.trials and _passes_on(case, sign)), "")

    def through(form: Expr, leaves: Mapping[str, float], name: str) -> Trial:
        others = {other: number for other, number in leaves.items() if other != name}
        steps: dict[str, Any] = {name: Expr(sign, (x, c)), "out": form}
        return case.run({"x": leaves[name], "c": float(sign == "*"), **others}, **steps)

    for form, alone in case.firsts(op) if sign and not case.uses[op] else ():
        for name in (name for name in alone.leaves if alone.got[name]):
            if (trial := through(form, alone.leaves, name)).got.get("x") != 0:
                continue
            others = (Expr(other, (a, b)) for other in "+*" if other in case.trials)
            if _lacks_parent(case, trial, name):
                case.blame(op, "derivative", trial, "no parent")
            elif any(through(other, {"a": 3.0, "b": 5.0}, name).got.get("x") for other in others):
                case.blame(op, "derivative", trial, "stops")
            elif (op, "derivative") not in case.found:
                case.blame("backward", "order", trial)


def _passes_on(case: Case, sign: str) -> bool:
    return not any(trial.crash or trial.wrong for trial in case.trials[sign])


def _lacks_parent(case: Case, trial: Trial, name: str) -> bool:
    with suppress(ReadError):  # the parents cannot be found
        edges = case.dialect.edges(trial.nodes["out"])
        return not any(parent is trial.nodes[name] for parent, _ in edges)
    return False


def try_below(case: Case, op: str) -> None:
    """Is the op's slope scaled by the gradient from above?"""
    outers = [c * u, Expr("**", (u, 3)), *(Expr(name, (u,)) for name in ("exp", "tanh", "neg"))]
    if not (outer := next((outer for outer in outers if outer.op in case.sound()), None)):
        return
    for form, alone in case.firsts(op):
        extra = {"c": 3.0} if c in outer.operands else {}
        trial = case.run({**alone.leaves, **extra}, u=form, out=outer)
        judged = not (trial.crash or trial.no_numbers or "out" in trial.wrong)
        for name in alone.leaves if judged else ():
            slope, got = alone.got[name], trial.got[name]
            if got and not same(seen := got * alone.right[name], due := slope * trial.right[name]):
                if same(seen, 2 * due) and not same(got, slope):  # the op's step was run twice
                    case.blame("backward", "order", trial, "twice")
                else:
                    case.blame(op, "upstream", trial)


def try_beside(case: Case, op: str) -> None:
    """The root hands an operand a share. Does the op, which comes later, keep it?"""
    for form, alone in case.firsts(op):
        if form.operands == (a, b) and not alone.wrong:
            twice = case.run({"a": 3.0}, out=Expr(op, (a, a)))
            apart = case.run({"a": 3.0, "b": 3.0}, out=form).right
            one_share = (n * apart[name] for name in "ab" for n in (1, 2))  # taken once or twice
            if "a" in twice.wrong and any(same(twice.got["a"], share) for share in one_share):
                case.blame(op, "overwrites", twice)
        for name in alone.leaves:
            if (op, "overwrites") not in case.found and (trial := _loses_share(case, alone, name)):
                case.blame(op, "overwrites", trial)


def _loses_share(case: Case, alone: Trial, name: str) -> Trial | None:
    leaves, form = alone.leaves, alone.steps["out"]
    for sign in (sign for sign in "+*" if sign in case.trials):
        apart = case.run({**leaves, "c": leaves[name]}, u=form, out=Expr(sign, (u, c)))
        join = Expr(sign, (u, Expr(name)))
        both = case.run(leaves, u=form, out=join)
        arrives = apart.got.get(name) or not alone.right[name]  # ReLU rightly hands on 0
        if not (apart.crash or both.crash) and apart.got["c"] and arrives:
            again = (case.run(leaves, u=form, out=join) for _ in range(2 * _REPEATS))
            lost = all(same(t.got.get(name, 0), apart.got[name]) for t in chain([both], again))
            return both if lost and name in both.wrong else None
    return None


def try_diamonds(case: Case) -> None:
    if ("backward", "order") in case.found:
        return
    if not (signs := [sign for sign in "*+" if sign in case.sound("overwrites", "upstream")]):
        case.untried["backward"] = "its order can be tried once + or * is right"
        return
    failures: list[list[Trial]] = []
    for diamond in _DIAMONDS:
        steps = {name: e.replacing({"*": signs[0], "+": signs[-1]}) for name, e in diamond.items()}
        trials = [case.run({"a": 1.5, "b": 2.0}, **steps) for _ in range(_REPEATS)]  # type: ignore[arg-type]
        failures.append([trial for trial in trials if trial.crash or trial.wrong])
    if failing := max(failures, key=len):  # the first that always fails, if one does
        case.found["backward", "raises" if failing[0].crash else "order"] = failing[0]
        return

    # Each backward pass must start afresh, whatever an earlier one has visited.
    again = case.run({"a": 3.0, "b": 5.0}, twice=True, out=Expr(signs[0], (a, b)))
    if again.wrong:
        case.blame("backward", "order", again, "old nodes")


def try_two_calls(case: Case, op: str) -> None:
    """Does each call keep its own numbers? Only if all else is right can a failure mean that."""
    first, *others = case.trials[op]
    for other in others if "+" in case.trials and not case.found and not case.uses[op] else ():
        names = {"a": "c", "b": "x"}
        leaves = {**first.leaves, **{names[name]: n for name, n in other.leaves.items()}}
        steps = first.steps["out"], other.steps["out"].replacing(names)
        if (trial := case.run(leaves, u=steps[0], v=steps[1], out=u + v)).wrong:
            return case.blame(op, "derivative", trial, "two calls")


FOR_EACH_OP = try_twice, try_constant, try_above, try_below, try_beside
