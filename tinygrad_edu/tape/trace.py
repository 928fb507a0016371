"""Run a function on numbers that are not known yet, and keep its graph as plain data.

A function that gets through without looking at a number does the same ops on every row, so its
graph can be replayed. Anything else is refused with a RecordError.
"""

import dis
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

from ..autodiff.gradients import grad
from ..autodiff.ops import as_list
from ..autodiff.rows import cells
from ..engine import Rule, Value, has_own_backward
from ..support.collector import collector_paused
from ..support.errors import RecordError, UnknownData, real
from .eager import RowFunction
from .placeholder import Log, Unknown, hidden
from .state import Snapshot, StateError

_MOST_CALLS, _MOST_NODES = 40, 20_000  # in the further calls of a function that is in doubt
_CARRIES = "carries Values from one call to the next"

Ids = tuple[int, ...]
Node = tuple[Rule, Ids]  # a rule, and the numbers of its operands


@dataclass
class Graph:
    """Everything in a graph has a number: first the inputs, then the parameters, then the rest."""

    n_inputs: int
    leaves: dict[int, Value]  # the parameters, and other Values that are read anew for each replay
    size: int
    constants: dict[float, int] = field(default_factory=dict)
    nodes: dict[int, Node] = field(default_factory=dict)  # each after its operands
    names: dict[Rule, str] = field(default_factory=dict)
    outputs: list[int] = field(default_factory=list)
    returns_list: bool = False
    keeps_values: bool = False  # whether a call leaves some behind, as a model its attention

    def new(self) -> int:
        self.size += 1
        return self.size - 1

    def constant(self, number: float) -> int:
        if number not in self.constants:
            self.constants[number] = self.new()
        return self.constants[number]

    def same_as(self, other: "Graph") -> bool:
        """Whether the two have the same ops, on leaves that hold the same numbers."""
        mine, theirs = (
            (g.outputs, g.constants, [(i, _identity(f), xs) for i, (f, xs) in g.nodes.items()])
            for g in (self, other)
        )
        leaves = zip(self.leaves.values(), other.leaves.values())
        return mine == theirs and all(a is b or a.data == b.data for a, b in leaves)


class _Run(NamedTuple):
    inputs: list[Value]
    made: list[Value]  # every node that depends on an input or parameter, used later or not
    result: Any
    unchanged: dict[int, Value]  # by id, the nodes with parents that depend on neither
    ignoring: list[Value]  # those of them whose rule ignored an operand that does


@collector_paused()
def trace(
    fn: RowFunction, params: Sequence[Value], n_inputs: int, state: Snapshot, trusted: bool = False
) -> Graph:
    """The graph of `fn`. The parameters must be distinct, and `state` current, as it is afterwards.

    A second call shows whether the function is pure, and which nodes are older than the first.
    One that is `trusted`, from rows of another length, is spared it if it raises neither question.
    """
    with Log() as log, Log() as second_log, state.rehearsal():
        first = _run(fn, params, n_inputs, log)
        changed_nothing = state.is_current()
        if trusted and changed_nothing and not first.unchanged:
            return _flatten(first, params, set())
        between = state if changed_nothing else state.anew()
        second = _run_again(partial(_run, fn, params, n_inputs, second_log), log, between)
    older = first.unchanged.keys() & second.unchanged.keys()
    for node in first.ignoring:
        if id(node) in older:
            raise RecordError(
                f"the graph holds a {node._op!r} node that was computed from a parameter before "
                "recording began, so it would not follow that parameter. Compute it inside the "
                "function."
            )
    graph = _flatten(first, params, older)
    # Unknown code may draw random numbers, and dropout on a few units often repeats its mask.
    more = min(_MOST_CALLS, _MOST_NODES // graph.size) if state.met_unknown and graph.size else 0
    for run in chain([second], (_run_alone(fn, params, n_inputs, state) for _ in range(more))):
        if not graph.same_as(_flatten(run, params, older)):
            raise StateError("built two different graphs in two calls")
    graph.keeps_values = not changed_nothing
    return graph


def _run_alone(fn: RowFunction, params: Sequence[Value], n_inputs: int, state: Snapshot) -> _Run:
    with Log() as log, state.rehearsal():
        return _run(fn, params, n_inputs, log)


def _run_again(run: Callable[[], _Run], first_log: Log, between: Snapshot) -> _Run:
    """The first call may fill a cache, or keep Values to look at. The second must add nothing to
    that, and read none of those Values.
    """
    n_made = len(first_log.made)
    with between.rehearsal():
        try:
            second = run()
        except StateError as error:
            raise StateError(between.change(kept_too=True) or error.args[0]) from None
        has_read = len(first_log.made) > n_made or bool(first_log.raised or first_log.shown)
        if change := between.change(kept_too=has_read):
            raise StateError(change)
    return second


def _run(fn: RowFunction, params: Sequence[Value], n_inputs: int, log: Log) -> _Run:
    unknown: Any = Unknown(log)
    log.inputs = inputs = cells([0.0] * n_inputs)
    for x in inputs:
        x.data = unknown
    with hidden(params, unknown):
        try:
            result = fn(list(inputs))
            result = as_list(result) if isinstance(result, Iterable) else result
        except (UnknownData, Exception) as error:
            _refuse_known_causes(log)
            _refuse_uses(log.misuses() + ([] if _on_purpose(error) else log.shown))
            if not isinstance(error, UnknownData):
                raise
            raise StateError(_CARRIES) from None
        _refuse_uses(log.misuses() + log.shown)
        given = [*params, *inputs]
        if any(v.data is not unknown for v in given) or any(
            node.data is not data for node, data in zip(log.made, log.datas)
        ):
            raise RecordError("the function assigns to .data, which a replay cannot repeat")
    return _Run(inputs, list(log.made), result, *_unchanged(as_list(result), given, log.made))


def _refuse_known_causes(log: Log) -> None:
    codes = [f.f_code for use in log.raised[:1] for f, _ in traceback.walk_tb(use.__traceback__)]
    if grad.__code__ in codes:
        raise RecordError(
            f"{log.misuses()[0]} takes a gradient as plain numbers, through which no gradient "
            "passes in turn. To train on a derivative, use grad(..., create_graph=True)."
        ) from None
    if any(code.co_name == "__index__" for code in codes):
        raise RecordError(
            f"{log.misuses()[0]} uses a Value that depends on the inputs or parameters as an index "
            "or whole number. A replay would take the same one on every row. To pick a row of a "
            "table, call an Embedding with the Value itself, without int(). For the loss of the "
            "right class, use cross_entropy(scores, label)."
        ) from None


def _on_purpose(error: BaseException) -> bool:
    """Whether it comes from a `raise`, whose message may show a Value, and not from float("?")."""
    last: Any = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    return bool(last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"])


def _refuse_uses(lines: list[str]) -> None:
    if lines:
        raise RecordError(
            f"{lines[0]} branches on, or reads the number in, a Value that depends on the inputs "
            "or parameters. A replay would do the same on every row. Write it with ops: "
            "maximum(), minimum() or relu() for a branch, detach() for .data."
        ) from None


def _unchanged(
    outputs: list[Any], given: list[Value], made: list[Value]
) -> tuple[dict[int, Value], list[Value]]:
    """Check the part of the graph that held real numbers, and return its nodes with parents."""
    unknowns = {*map(id, given), *map(id, made)}
    roots = [v for v in outputs if isinstance(v, Value)]
    parents = chain.from_iterable(map(attrgetter("parents"), made))
    stack = [v for v in chain(roots, parents) if id(v) not in unknowns]
    for node in filter(has_own_backward, made):
        _refuse_closure(node)
    found: dict[int, Value] = {}
    ignoring = []
    while stack:
        node = stack.pop()
        if id(node) in found:
            continue
        if isinstance(node.data, Unknown):
            raise StateError(_CARRIES)
        if not unknowns.isdisjoint(map(id, node.parents)):
            _refuse_closure(node)
            ignoring.append(node)
        if node.parents or node._rule:
            found[id(node)] = node
            stack += [parent for parent in node.parents if id(parent) not in unknowns]
    return found, ignoring


def _refuse_closure(node: Value) -> None:
    if has_own_backward(node):
        raise RecordError(
            f"the {node._op!r} node has a _backward of its own, which cannot be replayed. "
            "Define the op with custom_op()."
        )


def _flatten(run: _Run, params: Sequence[Value], older: set[int]) -> Graph:
    """Number the nodes. Those `older` than the call are not computed again, but read as leaves."""
    given = [*run.inputs, *params]
    graph = Graph(len(run.inputs), dict(enumerate(params, len(run.inputs))), len(given))
    numbers = dict(zip(map(id, given), range(len(given))))
    outputs = as_list(run.result)
    nodes, names, stack = graph.nodes, graph.names, [*run.made, *outputs][::-1]
    while stack:
        v = stack.pop()
        if (key := id(v)) in numbers:
            continue
        if not isinstance(v, Value):
            numbers[key] = graph.constant(real(v))
            continue
        op, rule, xs = v._how
        if rule is None or key in older:
            if key not in older:
                _refuse_closure(v)
            numbers[key] = graph.new()
            graph.leaves[numbers[key]] = v
        else:
            try:
                if len(xs := xs or v.parents) == 2:  # most are, and this is twice as quick
                    operands: Ids = numbers[id(xs[0])], numbers[id(xs[1])]
                else:
                    operands = tuple([numbers[id(x)] for x in xs])
            except KeyError:
                stack += [v, *(x for x in reversed(xs) if id(x) not in numbers)]
                continue
            numbers[key] = i = graph.new()
            nodes[i], names[rule] = (rule, operands), op
    graph.outputs = [numbers[id(v)] for v in outputs]
    graph.returns_list = isinstance(run.result, list)
    return graph


def _identity(rule: Any) -> Any:
    """What makes two rules the same, even if `custom_op` was called afresh for each."""
    if isinstance(rule, partial):
        return rule.func, [*map(_identity, rule.args)], rule.keywords
    if "<" in getattr(rule, "__qualname__", ""):  # a lambda, or defined inside a function
        held = [
            *(cell.cell_contents for cell in rule.__closure__ or ()),
            *(rule.__defaults__ or ()),
        ]
        return rule.__code__, [x if type(x) in (int, float) else id(x) for x in held]
    return rule
