"""Replay with NumPy. Each step becomes a few calls, bound once to views of the memory."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from .. import rules
from ..support.arrays import Array, Indices
from . import array_rules
from .program import Block, Flow, Op, Program, Step
from .replay import Replay, aligned, finite

Call = Callable[[], Any]


class NumpyReplay(Replay):
    def __init__(self, program: Program, share: float = 1) -> None:
        super().__init__(program, aligned(program.n_shared), aligned(program.n_shared))
        # Enough rows to make up for the cost of a call, in memory that stays near the cache.
        slots = max(program.n_per_row, 1)
        self.most_rows = max(2**16 // slots, min(512, int(share * 2**22) // slots), 1)
        self._frames: dict[int, _Frame] = {}

    def _run(self, rows: Array, outputs: Array, seed: float | None) -> bool:
        width = len(rows)
        if width not in self._frames:
            # Room for batches, a last batch and validation, each in two widths, or for many small.
            if sum(self._frames) > 5 * self.most_rows or len(self._frames) == 16:
                self._frames.clear()
            self._frames[width] = _Frame(self, width)
        return self._frames[width].run(rows, outputs, seed)


class _Frame:
    """The memory and the calls for batches of one width."""

    def __init__(self, replay: Replay, width: int) -> None:
        self.program = program = replay.program
        self.gradient = replay.gradient
        flat, grads = aligned(2 * program.n_per_row * width).reshape(2, -1)
        self.values = {True: replay.shared[:, None], False: flat.reshape(-1, width)}
        self.grads = {True: replay.shared_grads[:, None], False: grads.reshape(-1, width)}
        # In pieces, since BLAS wakes its threads for a longer one, which costs more than it saves.
        self.pieces = [
            memory[start : start + 10_000]
            for memory in (flat, replay.shared)
            for start in range(0, len(memory), 10_000)
        ]
        self._value, self._grad = _views(self.values), _views(self.grads)
        self.inputs = self.values[False][: program.n_inputs].T
        self.loaded: Array | None = None
        self.scratch: dict[tuple[int, ...], Array] = {}
        self.slopes: dict[Block, Array] = {}
        self.forward = [call for step in program.steps for call in self._forward(step)]
        self.backward: dict[bool, list[Call]] = {}

    def run(self, rows: Array, outputs: Array, seed: float | None) -> bool:
        if rows is not self.loaded:
            self.inputs[...] = rows
            self.loaded = rows if rows.flags.owndata and not rows.flags.writeable else None
        for call in self.forward:
            call()
        if not all(map(finite, self.pieces)):
            return False
        outputs[...] = self.values[False].take(self.program.outputs, 0)
        # 0 × ∞ is rare, so the pass that makes it 0 runs only after the quick one has failed.
        return seed is None or self._run_backward(seed, False) or self._run_backward(seed, True)

    def _run_backward(self, seed: float, careful: bool) -> bool:
        program = self.program
        if careful not in self.backward:
            self.backward[careful] = [
                partial(self.grads[shared].__setitem__, slots, 0.0)
                for shared, slots in program.stale.items()
                if len(slots)
            ] + [
                call
                for step in reversed(program.steps)
                for k, flow in enumerate(step.flows)
                if flow
                for call in self._backward(step, k, _product if careful else np.multiply)
            ]
        self.grads[False][program.outputs[0]] = seed
        for call in self.backward[careful]:
            call()
        return finite(self.gradient)

    def _forward(self, step: Step) -> list[Call]:
        out, operands = self._value(step.out), [self._value(block) for block in step.operands]
        if step.op is Op.GATHER:
            before = self.values[step.out.shared][: step.out.start]
            return [partial(before.take, step.index, 0, out, "clip")]
        if step.op is Op.SPREAD:
            return [partial(out.__setitem__, ..., operands[0])]
        if step.op is Op.LOOKUP:
            out = _matrix(out, step)
            return [
                partial(array_rules.lookup, operands[0].reshape(-1, len(out)), operands[1], out)
            ]
        if step.op is Op.AFFINE:
            (W, x, b), out = operands, _matrix(out, step)
            x = _matrix(x, step)
            return [partial(np.dot, W.reshape(len(out), -1), x, out), partial(np.add, out, b, out)]
        if step.op is Op.ELEMENTWISE:
            return [partial(array_rules.ELEMENTWISE[step.rule].value, *operands, out)]
        xs, out = operands[0].reshape(len(operands[0]) // len(out), out.size), out.reshape(-1)
        if step.rule is rules.total:
            return [partial(np.add.reduce, xs, 0, None, out)]
        slopes = self.slopes[step.out] = np.zeros_like(xs)
        if step.rule is rules.logsumexp:
            return [partial(array_rules.logsumexp, xs, out, slopes)]
        if step.rule is rules.cross_entropy:
            return [partial(array_rules.cross_entropy, xs, out, slopes)]
        return [partial(array_rules.custom, step.rule, xs, out, slopes)]

    def _backward(self, step: Step, k: int, times: Callable[..., Any]) -> list[Call]:
        """The calls that hand the step's gradient on to operand k."""
        upstream, target = self._grad(step.out), self._grad(step.operands[k])
        operands = [self._value(block) for block in step.operands]
        if step.op is Op.GATHER:
            return _scatter(self.grads[step.out.shared], step.index, upstream)
        if step.op is Op.REDUCE:
            upstream, target = upstream.reshape(-1), target.reshape(-1, upstream.size)
        if step.op in (Op.AFFINE, Op.LOOKUP):
            upstream, operands[1] = _matrix(upstream, step), _matrix(operands[1], step)

        write: Callable[[Array], Any]  # puts the operand's share into an array
        if step.op is Op.SPREAD or (step.op is Op.AFFINE and k == 2):
            write = partial(np.dot, upstream, np.ones((upstream.shape[1], 1)))
        elif step.op is Op.LOOKUP:
            write = partial(array_rules.lookup_gradient, operands[1], upstream)
            target = target.reshape(-1, len(upstream))
        elif step.op is Op.AFFINE and k == 1:
            write = partial(np.dot, operands[0].reshape(len(upstream), -1).T, upstream)
            target = _matrix(target, step)
        elif step.op is Op.AFFINE:
            write = partial(np.dot, upstream, operands[1].T)
            target = target.reshape(len(upstream), -1)
        elif step.out in self.slopes:
            write = partial(times, self.slopes[step.out], upstream)
        else:
            slope = 1.0 if step.op is Op.REDUCE else array_rules.ELEMENTWISE[step.rule].slopes[k]
            if callable(slope):
                local = partial(slope, *operands, self._value(step.out))
                write = lambda out: times(local(), upstream, out)  # noqa: E731
            elif slope == 1 and step.flows[k] is Flow.ADD:
                return [partial(np.add, target, upstream, target)]
            elif slope == 1:
                return [partial(target.__setitem__, ..., upstream)]
            else:
                write = partial(times, np.array(slope), upstream)

        if step.flows[k] is Flow.SET:
            return [partial(write, target)]
        share = self.scratch.setdefault(target.shape, np.empty_like(target))
        return [partial(write, share), partial(np.add, target, share, target)]


def _views(memory: dict[bool, Array]) -> Callable[[Block], Array]:
    """One view for each block. In a long program, more array objects mean more cache misses."""
    return cache(lambda block: memory[block.shared][block.slots])


def _matrix(block: Array, step: Step) -> Array:
    """The columns of a step, each for every row of the batch, side by side."""
    return block.reshape(-1, step.columns * block.shape[1])


def _product(local: Array, upstream: Array, out: Array) -> None:
    """local × upstream, where a zero on either side passes exactly 0."""
    out[...] = np.where((local == 0) | (upstream == 0), 0.0, local * upstream)


def _scatter(grads: Array, index: Indices, upstream: Array) -> list[Call]:
    """grads[index] += upstream, where a slot may be listed more than once."""
    edges = [0, *(np.flatnonzero(np.diff(index) != 1) + 1).tolist(), len(index)]
    if len(edges) <= 5:  # a few runs of neighbours
        runs = [(grads[index[a] :][: b - a], upstream[a:b]) for a, b in zip(edges, edges[1:])]
        return [partial(np.add, target, share, target) for target, share in runs]
    order = np.argsort(index, kind="stable")
    slots, starts = np.unique(index[order], return_index=True)

    def once_each() -> None:
        grads[index] += upstream

    def with_repeats() -> None:
        grads[slots] += np.add.reduceat(upstream[order], starts)

    return [once_each if len(slots) == len(index) else with_repeats]
