"""A graph's local derivatives as formulas, from running each node's own rule again on Terms."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from types import FunctionType
from typing import Any

from .. import rules
from ..engine import Rule, Value, has_own_backward
from ..support.errors import REAL, NumericError, RecordError
from .ops import checked_rule
from .terms import ANSWERS, FUNCTIONS, MATH, Formula, Term, Undecided, total

Edges = list[tuple[Value, Formula]]  # a node's parents, each with the local derivative
_MOST_BRANCHES = 8  # comparisons in a row that a recording follows both ways


def edges_between(
    order: list[Value], wrt: Iterable[Value], recording: bool
) -> Iterator[tuple[Value, Edges]]:
    """The nodes through which `wrt` moves the last of `order`, with the edges that take part.

    An edge is left out if its slope is the constant 0, as in a ReLU that is off. A slope that
    only happens to be 0, like that of x·y at y = 0, stays: it still has a derivative.
    """
    moving, terms = {*map(id, wrt)}, dict[int, Term]()
    for node in before_detach(order):
        terms[id(node)] = Term("", None, (), node)
        if moving.isdisjoint(map(id, node.parents)) or node._rule is rules.detach:
            continue
        operands = [terms[id(x)] if isinstance(x, Value) else float(x) for x in node._operands]
        edges: Edges = [
            (x, slope)  # type: ignore[misc]
            for x, slope in zip(node._operands, _slopes(node, operands, recording))
            if id(x) in moving and (isinstance(slope, Term) or slope != 0)
        ]
        if edges:
            moving.add(id(node))
            yield node, edges


def no_derivative(node: Value) -> NumericError:
    return NumericError(
        f"a derivative of the {node._op!r} node with the value {node.data} is not finite, so it "
        "cannot be differentiated again. Move away from that point, as sqrt(x + 1e-9) does."
    )


def before_detach(order: list[Value]) -> Iterator[Value]:
    """The nodes that a gradient from the last one can reach."""
    reached = {id(order[-1])}
    for node in reversed(order):
        if id(node) in reached and node._rule is not rules.detach:
            reached.update(map(id, node.parents))
    return (node for node in order if id(node) in reached)


def _slopes(node: Value, operands: list[Formula], recording: bool) -> Sequence[Formula]:
    rule = node._rule
    if rule is None or has_own_backward(node):
        raise TypeError(
            f"the hand-made op {node._op!r} has no second derivative, since its _backward gives "
            "only numbers. Define it with custom_op()."
        )
    if not recording:
        numbers = [x.node.data if isinstance(x, Term) else x for x in operands]
        if rule(*numbers)[0] != node.data:
            raise ValueError(
                f"a .data has changed since the {node._op!r} node was computed, so its "
                "derivatives would mix old and new numbers. Compute the result again first."
            )
    try:
        if recording:
            return _through_ops(partial(_on_terms(rule), *operands))
        return _on_terms(rule)(*operands)[1:]
    except Exception as error:
        if recording:
            raise RecordError(
                f"the derivative of {node._op!r} cannot be recorded, since its rule must see the "
                'numbers. Use backend="eager".'
            ) from error
        raise TypeError(
            f"the op {node._op!r} has no second derivative, since its rule works only on floats. "
            "Write it as one function, with arithmetic, if, abs, min, max, and of math only "
            f"pow, {', '.join(FUNCTIONS)}."
        ) from error


def _on_terms(rule: Any) -> Callable[..., Sequence[Formula]]:
    """The same code, with `math` and `sum` standing for versions that take Terms."""
    if isinstance(rule, FunctionType):
        built_in = rule.__globals__ is vars(rules)
        return _built_in(rule) if built_in else _rebound(rule, _names(rule.__globals__))
    if isinstance(rule, partial) and rule.func is checked_rule:  # from custom_op
        return partial(_only_formulas, _on_terms(rule.args[1]))
    return rule  # type: ignore[no-any-return]


@cache
def _built_in(rule: FunctionType) -> Rule:
    names = _names(vars(rules))
    for name, f in vars(rules).items():  # one rule may call another
        if isinstance(f, FunctionType):
            names[name] = _rebound(f, names)
    return _rebound(rule, names)


def _names(names: dict[str, Any]) -> dict[str, Any]:
    return {"sum": total} | {name: MATH if x is math else x for name, x in names.items()}


def _rebound(f: FunctionType, names: dict[str, Any]) -> Rule:
    copy = FunctionType(f.__code__, names, f.__name__, f.__defaults__, f.__closure__)
    copy.__kwdefaults__ = f.__kwdefaults__
    return copy


def _only_formulas(rule: Callable[..., Any], *operands: Formula) -> Sequence[Formula]:
    return [x if isinstance(x, Term) else float(x) for x in rule(*operands)]


# A tape has no `if`. So a recording takes every branch of a rule, and chooses with a factor 0 or 1.


def is_known(node: Value) -> bool:
    """False for a node that depends on the inputs or parameters of a recording."""
    return issubclass(type(node.data), REAL)


def _through_ops(run: Callable[[], Sequence[Formula]]) -> list[Formula]:
    """The slopes for any numbers. One that does not exist is divided by 0, for the tape to see."""

    def branches(answers: tuple[bool, ...]) -> list[Any]:
        if len(answers) > _MOST_BRANCHES:
            raise ValueError("too many branches")
        token = ANSWERS.set(iter(answers))
        try:
            slopes = run()[1:]
            return [x for slope in slopes for x in (slope, float(_exists(slope)))]
        except Undecided as undecided:
            yes, no = branches((*answers, True)), branches((*answers, False))
            return [_choice(undecided.args[0], a, b) for a, b in zip(yes, no)]
        finally:
            ANSWERS.reset(token)

    found = branches(())
    return [a / exists if _exists(a) else a for a, exists in zip(found[::2], found[1::2])]


def _choice(holds: Any, yes: Formula, no: Formula) -> Any:
    if _same(yes, no) or not _exists(no):
        return yes
    return holds * yes + (1 - holds) * no if _exists(yes) else no


def _exists(slope: Formula) -> bool:
    return isinstance(slope, Term) or math.isfinite(slope)


def _same(a: Formula, b: Formula) -> bool:
    if not isinstance(a, Term) or not isinstance(b, Term):
        return not isinstance(a, Term) and not isinstance(b, Term) and a == b
    alike = a.rule is not None and a.rule is b.rule and len(a.operands) == len(b.operands)
    return a is b or (alike and all(map(_same, a.operands, b.operands)))
