"""Each op with another that has passed: above it, below it and beside it. Then the order."""

from contextlib import suppress
from itertools import chain

from .alone import Case
from .ops import DIAMONDS
from .trial import Trial, same

_REPEATS = 6  # a set's order changes from one run to the next


def try_twice(case: Case, op: str) -> None:
    """An op that hangs its backward step on its operand works once, and only once."""
    engine = case.engine
    for code, alone in case.firsts(op):
        push = engine.foreign.find(alone.nodes["a"], "push")
        steps = (getattr(node, push, None) for node in (alone.nodes["a"], engine.new(1.0)))
        if len({getattr(step, "__code__", None) for step in steps}) > 1:
            for sign in (sign for sign in "+*" if sign in case.trials):
                trial = engine.run(alone.leaves, f"u = {code}", f"v = {code}", f"out = u {sign} v")
                if trial.wrong:
                    case.blame(op, "derivative", trial, "on the operand")


def try_above(case: Case, op: str) -> None:
    """Does the gradient go on through an operand that is itself computed?"""
    sign = next((sign for sign in "*+" if sign in case.trials and _passes_on(case, sign)), "")
    for code, alone in case.firsts(op) if sign else ():
        for name in (name for name in alone.leaves if alone.got[name]):
            others = {other: x for other, x in alone.leaves.items() if other != name}
            leaves = {"x": alone.leaves[name], "c": float(sign == "*"), **others}
            trial = case.engine.run(leaves, f"{name} = x {sign} c", f"out = {code}")
            if trial.got.get("x") == 0 and not case.uses[op]:
                if _lacks_parent(case, trial, name):
                    case.blame(op, "derivative", trial, "no parent")
                elif (op, "derivative") not in case.found:
                    case.blame("backward", "order", trial)


def _passes_on(case: Case, sign: str) -> bool:
    return not any(trial.error or trial.wrong for trial in case.trials[sign])


def _lacks_parent(case: Case, trial: Trial, name: str) -> bool:
    with suppress(TypeError):  # the parents cannot be found
        edges = case.engine.foreign.edges(trial.nodes["out"])
        return not any(parent is trial.nodes[name] for parent, _ in edges)
    return False


def try_below(case: Case, op: str) -> None:
    """Is the op's slope scaled by the gradient from above?"""
    outers = {"*": "c * u", "**": "u ** 3", "exp": "u.exp()", "tanh": "u.tanh()", "neg": "-u"}
    outer = next((outers[other] for other in outers if other in case.sound()), "")
    for code, alone in case.firsts(op) if outer else ():
        extra = {"c": 3.0} if outer == outers["*"] else {}
        trial = case.engine.run({**alone.leaves, **extra}, f"u = {code}", f"out = {outer}")
        for name in alone.leaves if not trial.error and "out" not in trial.wrong else ():
            slope, got = alone.got[name], trial.got[name]
            if got and not same(got * alone.right[name], slope * trial.right[name]):
                case.blame(op, "upstream", trial)


def try_beside(case: Case, op: str) -> None:
    """The root hands an operand a share. Does the op, which comes later, keep it?"""
    joins = [sign for sign in "+*" if sign in case.trials]
    for code, alone in case.firsts(op):
        if code.endswith("b") and op in "+*":
            twice = case.engine.run({"a": 3.0}, f"out = a {op} a")
            if not twice.error and not alone.wrong and same(2 * twice.got["a"], twice.right["a"]):
                case.found.setdefault((op, "overwrites"), twice)
        for name, sign in ((name, sign) for name in alone.leaves for sign in joins):
            leaves, first = alone.leaves, f"u = {code}"
            apart = case.engine.run({**leaves, "c": leaves[name]}, first, f"out = u {sign} c")
            both = case.engine.run(leaves, first, f"out = u {sign} {name}")
            if not (apart.error or both.error) and apart.got["c"] and apart.got[name]:
                again = (case.engine.run(leaves, *both.lines) for _ in range(2 * _REPEATS))
                if (op, "overwrites") not in case.found and all(
                    same(trial.got.get(name, 0), apart.got[name]) for trial in chain([both], again)
                ):
                    case.blame(op, "overwrites", both)
                break


def try_diamonds(case: Case) -> None:
    signs = [sign for sign in "*+" if sign in case.sound("overwrites", "upstream")]
    if not signs or ("backward", "order") in case.found:
        case.lacks["backward"] = [] if signs else ["order"]
        return
    failures: list[list[Trial]] = []
    for lines in DIAMONDS:
        code = [line.replace("*", signs[0]).replace("+", signs[-1]) for line in lines]
        trials = [case.engine.run({"a": 1.5, "b": 2.0}, *code) for _ in range(_REPEATS)]
        failures.append([trial for trial in trials if trial.error or trial.wrong])
    if failing := max(failures, key=len):  # the first that always fails, if one does
        case.found["backward", "raises" if failing[0].error else "order"] = failing[0]
        return

    # Each backward pass must start afresh, whatever an earlier one has visited.
    engine, line = case.engine, f"out = a {signs[0]} b"
    leaves, once = {"a": 3.0, "b": 5.0}, [line, *engine.before_backward, engine.backward]
    right = {"a": engine.run(leaves, line).right["a"]}
    again = engine.run(leaves, *once, f"a.{engine.grad} = 0.0", line, right=right)
    if again.wrong:
        case.blame("backward", "order", again, "old nodes")
