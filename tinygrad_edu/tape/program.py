"""Turn a graph into steps, each of which works on whole blocks of memory.

There are two memories. The shared one holds a number per slot, with the trained parameters first.
The other holds, per slot, a number for each row of the batch, side by side. Gradients have
memories of the same shapes. Siblings (nodes with one rule, whose operands come from the same
steps) get neighbouring slots, and so become one step.
"""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import rules
from ..engine import Rule
from .array_rules import ELEMENTWISE
from .fuse import fuse
from .trace import Graph

Indices = NDArray[np.int64]


class Op(Enum):
    GATHER = auto()  # out = the slots in `index`
    SPREAD = auto()  # out = a shared block, repeated for every row
    AFFINE = auto()  # out = W x + b, from the blocks W, x, b
    ELEMENTWISE = auto()  # out = rule(a) or rule(a, b), slot by slot
    REDUCE = auto()  # out = rule(k operands), from one block of k × len(out) slots


class Flow(IntEnum):
    """What the backward pass does to the gradient of an operand."""

    NONE = 0
    SET = 1  # it is the first to arrive, so nothing has to be cleared beforehand
    ADD = 2


class Block(NamedTuple):
    shared: bool
    start: int
    size: int

    @property
    def slots(self) -> slice:
        return slice(self.start, self.start + self.size)


@dataclass
class Step:
    op: Op
    out: Block
    operands: list[Block]
    flows: list[Flow]
    index: Indices  # only GATHER has any
    rule: Rule = rules.detach  # only ELEMENTWISE and REDUCE use it


class Program:
    """The steps of a graph whose first `n_trained` parameters need the gradient of output 0."""

    def __init__(self, graph: Graph, n_trained: int) -> None:
        built_in = {*ELEMENTWISE, *REDUCTIONS, rules.dot, rules.softmax}
        self.custom_ops = [name for rule, name in graph.names.items() if rule not in built_in]
        self.n_inputs, self.n_trained = graph.n_inputs, n_trained
        graph, per_row = fuse(graph)
        layout = _Layout(graph, per_row, n_trained)
        self.outputs = layout.per_row_slots(np.array(graph.outputs, dtype=np.int64))
        self.steps = sorted(layout.steps, key=lambda step: not step.out.shared)
        self.n_shared, self.n_per_row = layout.sizes[True], layout.sizes[False]
        self.leaf_slots = layout.slots[list(graph.leaves)]
        self.constant_slots = layout.slots[list(graph.constants.values())]
        self.constants = list(graph.constants)
        self.stale = self._plan_backward()

        # A rough cost per row, in element-wise operations. A product's terms are far cheaper.
        self.work = self.n_inputs + sum(
            max(step.out.size, step.operands[0].size // (16 if step.op is Op.AFFINE else 1))
            for step in self.steps
            if not step.out.shared and step.operands[0].size
        )

    def _plan_backward(self) -> dict[bool, Indices]:
        """Settle each flow, and return the gradient slots to clear before a backward pass."""
        written = {True: np.zeros(self.n_shared, bool), False: np.zeros(self.n_per_row, bool)}
        stale = {shared: np.zeros_like(slots) for shared, slots in written.items()}
        written[False][self.outputs[:1]] = True
        for step in reversed(self.steps):
            arrived = written[step.out.shared][step.out.slots]
            if not any(step.flows) or not arrived.any():
                step.flows = [Flow.NONE] * len(step.flows)
                continue
            stale[step.out.shared][step.out.slots] |= ~arrived
            for k, block in enumerate(step.operands):
                slots = step.index if step.op is Op.GATHER else block.slots
                if not step.flows[k]:
                    continue
                if step.op is Op.GATHER or written[block.shared][slots].any():
                    stale[block.shared][slots] |= ~written[block.shared][slots]
                else:
                    step.flows[k] = Flow.SET
                written[block.shared][slots] = True
        return {shared: np.flatnonzero(slots) for shared, slots in stale.items()}


REDUCTIONS = (rules.total, rules.logsumexp, rules.cross_entropy)
_NO_INDEX = np.zeros(0, np.int64)


class _Group(NamedTuple):
    rule: Rule
    members: Indices
    operands: list[Indices]  # for each block that the step reads, the nodes in it


def _groups(graph: Graph, per_row: set[int], n_trained: int) -> list[_Group]:
    """The siblings. A group is made after those that it reads, so they can run in this order."""
    inputs, trained, fixed = -1, -2, -3
    source = [inputs] * graph.n_inputs + [trained] * n_trained
    source += [fixed] * (graph.size - len(source))
    found: dict[object, tuple[int, list[int]]] = {}
    for i, (rule, operands) in graph.nodes.items():
        if rule is rules.dot:  # its weights are shared, so they are ready before any row starts
            key: object = operands[len(operands) // 2 : -1]
        else:
            key = rule, i in per_row, *map(source.__getitem__, operands)
        source[i], members = found.setdefault(key, (len(found), []))
        members.append(i)

    groups = []
    for _, members in found.values():
        rule = graph.nodes[members[0]].rule
        table = np.array([graph.nodes[i].operands for i in members], dtype=np.int64)
        if rule is rules.dot:
            k = table.shape[1] // 2
            blocks = [table[:, :k].ravel(), table[0, k:-1], table[:, -1]]
        else:
            blocks = list(table.T) if rule in ELEMENTWISE else [table.T.ravel()]
        groups.append(_Group(rule, np.array(members), blocks))
    return sorted(groups, key=lambda group: group.members[0] in per_row)


class _Layout:
    """Gives every node a slot, and copies operands that do not lie side by side."""

    def __init__(self, graph: Graph, per_row: set[int], n_trained: int) -> None:
        self.steps: list[Step] = []
        self.sizes = {True: 0, False: graph.n_inputs}
        self.slots = np.arange(graph.size)
        self.shared = np.ones(graph.size, bool)
        self.shared[list(per_row)] = False
        self.learns = np.zeros(graph.size, bool)  # does a gradient here reach a trained parameter?
        self.learns[graph.n_inputs : graph.n_inputs + n_trained] = True
        self._copies: dict[tuple[bool, bytes], Block] = {}

        groups = _groups(graph, per_row, n_trained)
        self._place_leaves(graph, groups)
        for group in groups:
            self._place(group)

    def _place_leaves(self, graph: Graph, groups: list[_Group]) -> None:
        """In the order of their first use, matrices first, so that those need no copying."""
        matrices_first = sorted(groups, key=lambda group: group.rule is not rules.dot)
        leaves = np.array([*graph.leaves, *graph.constants.values()], dtype=np.int64)
        used = np.concatenate([ids for g in matrices_first for ids in g.operands] + [leaves])
        first_use = np.full(graph.size, len(used))
        np.minimum.at(first_use, used, np.arange(len(used)))
        order = np.lexsort((first_use[leaves], ~self.learns[leaves]))
        self.slots[leaves[order]] = np.arange(len(leaves))
        self.sizes[True] = len(leaves)

    def _place(self, group: _Group) -> None:
        rule, members, operands = group
        shared = bool(self.shared[members[0]])
        if rule is rules.dot:
            op, memories = Op.AFFINE, [True, False, True]
        else:
            op, memories = Op.ELEMENTWISE if rule in ELEMENTWISE else Op.REDUCE, [shared] * 2
        blocks = [self._block(ids, memory) for ids, memory in zip(operands, memories)]
        flat = rule in (rules.detach, rules.step)
        flows = [Flow.NONE if flat else self._flow(ids) for ids in operands]
        out = self._emit(op, shared, len(members), blocks, flows, rule=rule)
        self.slots[members] = np.arange(out.start, out.start + out.size)
        self.learns[members] = any(flows)

    def _block(self, ids: Indices, shared: bool) -> Block:
        """These nodes side by side in one memory."""
        key = shared, ids.tobytes()
        if key in self._copies:
            return self._copies[key]
        if not shared and len(ids) and self.shared[ids].all():
            block = self._emit(
                Op.SPREAD, False, len(ids), [self._block(ids, True)], [self._flow(ids)]
            )
        else:
            slots = self.slots[ids] if shared else self.per_row_slots(ids)
            if (slots[1:] - slots[:-1] == 1).all():
                block = Block(shared, int(slots[0]) if len(ids) else 0, len(ids))
            else:
                source = Block(shared, 0, len(ids))
                block = self._emit(Op.GATHER, shared, len(ids), [source], [self._flow(ids)], slots)
        self._copies[key] = block
        return block

    def per_row_slots(self, ids: Indices) -> Indices:
        slots, shared = self.slots[ids], self.shared[ids]
        if shared.any():
            spread = self._block(ids[shared], False)
            slots[shared] = np.arange(spread.start, spread.start + spread.size)
        return slots

    def _flow(self, ids: Indices) -> Flow:
        return Flow.ADD if self.learns[ids].any() else Flow.NONE

    def _emit(
        self,
        op: Op,
        shared: bool,
        size: int,
        operands: list[Block],
        flows: list[Flow],
        index: Indices = _NO_INDEX,
        rule: Rule = rules.detach,
    ) -> Block:
        out = Block(shared, self.sizes[shared], size)
        self.sizes[shared] += size
        self.steps.append(Step(op, out, operands, flows, index, rule))
        return out
