"""Turn a graph into steps, each of which works on whole blocks of memory.

There are two memories. The shared one holds a number per slot, with the trained parameters first.
The other holds, per slot, a number for each row of the batch, side by side. Gradients have
memories of the same shapes. Siblings get neighbouring slots, and so become one step.
"""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import NamedTuple

import numpy as np

from .. import rules
from ..engine import Rule
from ..support.arrays import Indices
from ..support.collector import collector_paused
from .array_rules import ELEMENTWISE
from .fuse import fuse
from .lookup import column, lookup
from .siblings import MATRIX_RULES, Group, siblings
from .trace import Graph


class Op(Enum):
    GATHER = auto()  # out = the slots in `index`
    SPREAD = auto()  # out = a shared block, repeated for every row
    AFFINE = auto()  # out = W x + b, from the blocks W, x, b
    LOOKUP = auto()  # out = row x of W, from the blocks W, x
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
    columns: int = 1  # in AFFINE and LOOKUP, x and out are matrices with this many columns


class Program:
    """The steps of a graph whose first `n_trained` parameters need the gradient of output 0.

    They get the same slots as in the program `like`, so that weights pass between the two as is.
    """

    @collector_paused()
    def __init__(self, graph: Graph, n_trained: int, like: "Program | None" = None) -> None:
        built_in = {*ELEMENTWISE, *REDUCTIONS, *MATRIX_RULES, rules.softmax, column}
        self.custom_ops = [name for rule, name in graph.names.items() if rule not in built_in]
        self.n_inputs, self.n_trained = graph.n_inputs, n_trained
        graph, per_row = fuse(graph)
        layout = _Layout(graph, per_row, n_trained, like)
        self.outputs = layout.per_row_slots(np.array(graph.outputs, dtype=np.int64))
        self.steps = sorted(layout.steps, key=lambda step: not step.out.shared)
        self.n_shared, self.n_per_row = layout.sizes[True], layout.sizes[False]
        self.leaf_slots = layout.slots[list(graph.leaves)]
        self.constant_slots = layout.slots[list(graph.constants.values())]
        self.constants = list(graph.constants)
        self.stale = self._plan_backward()

        self.work = self.n_inputs + sum(_work(step) for step in self.steps if not step.out.shared)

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


def _work(step: Step) -> int:
    """A rough cost per row, in element-wise operations. A product's terms are far cheaper."""
    read = step.operands[0].size * step.columns
    return max(step.out.size, read // 16 if step.rule in MATRIX_RULES else read)


class _Layout:
    """Gives every node a slot, and copies operands that do not lie side by side."""

    def __init__(
        self, graph: Graph, per_row: set[int], n_trained: int, like: Program | None
    ) -> None:
        self.steps: list[Step] = []
        self.sizes = {True: 0, False: graph.n_inputs}
        self.slots = np.arange(graph.size)
        self.shared = np.ones(graph.size, bool)
        self.shared[list(per_row)] = False
        self.learns = np.zeros(graph.size, bool)  # does a gradient here reach a trained parameter?
        self.learns[graph.n_inputs : graph.n_inputs + n_trained] = True
        self._copies: dict[tuple[bool, bytes], Block] = {}

        groups = siblings(graph, per_row, n_trained)
        self._place_leaves(graph, groups)
        if like:
            self.slots[graph.n_inputs :][:n_trained] = like.leaf_slots[:n_trained]
        for group in groups:
            self._place(group)

    def _place_leaves(self, graph: Graph, groups: list[Group]) -> None:
        """In the order of their first use, matrices first, so that those need no copying."""
        matrices_first = sorted(groups, key=lambda group: group.rule not in MATRIX_RULES)
        leaves = np.array([*graph.leaves, *graph.constants.values()], dtype=np.int64)
        used = np.concatenate([ids for g in matrices_first for ids in g.operands] + [leaves])
        first_use = np.full(graph.size, len(used))
        np.minimum.at(first_use, used, np.arange(len(used)))
        order = np.lexsort((first_use[leaves], ~self.learns[leaves]))
        self.slots[leaves[order]] = np.arange(len(leaves))
        self.sizes[True] = len(leaves)

    def _place(self, group: Group) -> None:
        rule, members, operands, columns = self._aligned(group)
        shared = bool(self.shared[members[0]])
        if rule in MATRIX_RULES:
            op, memories = Op.LOOKUP if rule is lookup else Op.AFFINE, [True, False, True]
        else:
            op, memories = Op.ELEMENTWISE if rule in ELEMENTWISE else Op.REDUCE, [shared] * 2
        blocks = [self._block(ids, memory) for ids, memory in zip(operands, memories)]
        flat = rule in (rules.detach, rules.step)
        flows = [Flow.NONE if flat else self._flow(ids) for ids in operands]
        if rule is lookup:
            flows[1] = Flow.NONE
        out = self._emit(op, shared, len(members), blocks, flows, rule=rule)
        self.steps[-1].columns = columns
        self.slots[members] = np.arange(out.start, out.start + out.size)
        self.learns[members] = any(flows)

    def _aligned(self, group: Group) -> Group:
        """Element-wise siblings, if possible in an order that spares one operand a copy."""
        if group.rule in ELEMENTWISE and len(group.members) > 1:
            for ids in group.operands:
                order = np.argsort(self.slots[ids])
                if not self.shared[ids].any() and _side_by_side(self.slots[ids[order]]):
                    operands = [ids[order] for ids in group.operands]
                    return Group(group.rule, group.members[order], operands)
        return group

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
            if _side_by_side(slots):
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


def _side_by_side(slots: Indices) -> bool:
    return bool((slots[1:] - slots[:-1] == 1).all())
