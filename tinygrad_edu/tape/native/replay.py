"""Turns a program into instructions, and hands them to the kernel."""

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from numba.core import event

from ... import rules
from ...optim import SGD, Adam
from ...support.arrays import Array, Indices
from ..program import Block, Flow, Op, Program, Step
from ..replay import SLICE, Replay, aligned, seconds
from . import instructions as ops
from . import kernel
from .simd import LANES
from .vector_rules import RULES

_LINE = 8  # floats in a cache line
_TILE = 96  # rows at a time. A power of 2 would crowd the slots into a few sets of the cache.


class NativeReplay(Replay):
    def __init__(self, program: Program, share: float = 1) -> None:
        code = _Code(program)
        tile = min(_TILE, max(int(share * 2**23) // code.n_slots // LANES, 1) * LANES)
        origin = _whole_lines(-code.lowest)
        memory = aligned(
            origin + code.n_slots * tile + 4 * LANES
        )  # a vector may reach past the end
        shared, grads = (memory[origin + at :][: program.n_shared] for at in code.bases)
        super().__init__(program, shared, grads)
        self.most_rows = tile * max(1, int(SLICE / seconds("native", program, 1, tile)))
        lines = np.array([line for part in code.parts for line in part], np.int64)
        self._arrays = lines, np.concatenate(code.index), memory[origin:], shared, grads
        # A lone row fills vectors with its siblings, unless a product would be left one column.
        columns = [step.columns for step in program.steps if step.op is Op.AFFINE]
        lone_width = LANES if columns and max(columns) == 1 else 1
        self._plan = (
            *(array.ctypes.data for array in self._arrays), program.n_inputs, len(program.outputs),
            program.n_shared, program.n_trained, program.n_per_row, tile, lone_width,
            *map(len, code.parts),
        )  # fmt: skip

    def _run(self, rows: Array, outputs: Array, seed: float | None) -> bool:
        n, results = len(rows), np.empty(outputs.shape)
        mode, order = kernel.FORWARD if seed is None else kernel.GRADIENT, np.arange(n)
        unused = np.empty(0), np.empty((0, 0)), 0
        batches = order, order, n, 0, n, 1, results
        sound = _call([(self, np.ascontiguousarray(rows))], *batches, mode, seed or 0.0, *unused)
        outputs[...] = results
        return sound == 1

    @staticmethod
    def train(
        work: "list[tuple[NativeReplay, Array]]",
        batches: tuple[Any, ...],
        optimizer: SGD | Adam,
        state: Array,
        steps_before: int,
    ) -> int:
        """Take optimiser steps over these replays and their tables, and return how many were sound.

        `batches` are the kernel's arguments from `kinds` to `outputs`. The steps change `state`
        and the first replay's `weights`. If one is not sound, both are spoiled.
        """
        if isinstance(optimizer, SGD):
            mode, own = kernel.SGD, (optimizer.momentum, 0.0, 0.0)
        else:
            mode, own = kernel.ADAM, (*optimizer.betas, optimizer.eps)
        settings = np.array([optimizer._rate(), optimizer.weight_decay, *own], float)
        return _call(work, *batches, mode, 0.0, settings, state, steps_before)


def _call(work: list[tuple[NativeReplay, Array]], *args: Any) -> int:
    plans = np.array([(rows.ctypes.data, *replay._plan) for replay, rows in work], np.int64)
    first_call = not kernel.kernel.signatures
    with _compiling() if first_call else nullcontext():
        return int(kernel.kernel(plans, *args))


@contextmanager
def _compiling() -> Iterator[None]:
    """Announce a compilation, and see that Ctrl-C stops it.

    LLVM calls back into Python, which cannot raise from there and would drop the interrupt. So it
    is sent again a moment later.
    """
    usual_hook, retries = sys.unraisablehook, []

    def hook(dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            retries.append(threading.Timer(0.02, _thread.interrupt_main))
            retries[-1].start()
        else:
            usual_hook(dropped)

    sys.unraisablehook = hook
    try:
        with event.install_listener("numba:compile", _Announcer()):
            yield
    except Exception:  # such as numba's complaint that the interrupted callback did not finish
        if not retries:
            raise
    finally:
        sys.unraisablehook = usual_hook
        for retry in retries:
            retry.cancel()
    if retries:
        raise KeyboardInterrupt


class _Announcer(event.Listener):  # type: ignore[misc]
    """Hears of a compilation, which does not happen if the kernel is in the cache on disk."""

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"] is kernel.kernel:
            print("Compiling the native backend. This happens once.", file=sys.stderr, flush=True)

    def on_end(self, compilation: Any) -> None:
        pass


def _whole_lines(size: int) -> int:
    return -(-size // _LINE) * _LINE


class _Code:
    """The instructions in four parts: shared forward, then per row both ways, then shared back."""

    def __init__(self, program: Program) -> None:
        room = _whole_lines(program.n_shared) + _LINE
        self.bases = -room, -2 * room  # of the shared values, and of their gradients
        self.lowest, self.n_slots = -2 * room, 2 * program.n_per_row + 1  # slopes go beyond these
        self.index = [program.outputs]
        self._listed, self._n_per_row = len(program.outputs), program.n_per_row
        self._slopes: dict[Block, int] = {}
        setup, forward, backward, finish = self.parts = tuple(list[Any]() for _ in range(4))
        for step in program.steps:
            (setup if step.out.shared else forward).append(self._forward(step))
        for shared, slots in program.stale.items():
            listed = self._list(slots + self._grad(Block(shared, 0, 0)))
            if len(slots):
                (setup if shared else backward).append(_line(ops.CLEAR, len(slots), listed, 0))
        for step in reversed(program.steps):
            lines = [self._backward(step, k) for k, flow in enumerate(step.flows) if flow]
            (finish if step.out.shared else backward).extend(lines)

    def _value(self, block: Block) -> int:
        return block.start + (self.bases[0] if block.shared else 0)

    def _grad(self, block: Block) -> int:
        return block.start + (self.bases[1] if block.shared else self._n_per_row)

    def _list(self, addresses: Indices) -> int:
        self.index.append(addresses)
        self._listed += len(addresses)
        return self._listed - len(addresses)

    def _room_for_slopes(self, out: Block, size: int) -> int:
        if out.shared:
            self.lowest -= size
            self._slopes[out] = self.lowest
        else:
            self._slopes[out] = self.n_slots
            self.n_slots += size
        return self._slopes[out]

    def _forward(self, step: Step) -> tuple[int, ...]:
        (n, k, m), out = _sizes(step), self._value(step.out)
        operands = [*map(self._value, step.operands)]
        a, b = operands[0], operands[-1]
        if step.op is Op.GATHER:
            return _line(ops.GATHER, n, self._list(step.index + a), out)
        if step.op is Op.SPREAD:
            return _line(ops.SPREAD, n, 1, out, a)
        if step.op in (Op.AFFINE, Op.LOOKUP):
            op = ops.AFFINE if step.op is Op.AFFINE else ops.LOOKUP
            return _line(op, n, k, out, a, operands[1], b, m=m)
        if step.rule is rules.total:
            return _line(ops.TOTAL, n, k, out, a)
        if step.rule is rules.logsumexp:
            return _line(ops.LOGSUMEXP, n, k, out, a, 0, self._room_for_slopes(step.out, k * n))
        if step.rule is rules.cross_entropy:
            slopes = self._room_for_slopes(step.out, k * n)
            return _line(ops.CROSS_ENTROPY, n, k - 1, out, a, 0, slopes)
        if step.rule is rules.mul:
            return _line(ops.TIMES, n, 1, out, a, b)
        if step.rule in (rules.add, rules.relu):
            return _line(ops.ADD if step.rule is rules.add else ops.RELU, n, 1, out, a, b)
        slopes = self._room_for_slopes(step.out, 2 * n)
        return _line(ops.RULE, n, RULES.index(step.rule), out, a, b, slopes)

    def _backward(self, step: Step, i: int) -> tuple[int, ...]:
        """The instruction that hands the step's gradient on to operand i."""
        (n, k, m), upstream = _sizes(step), self._grad(step.out)
        target, operands = self._grad(step.operands[i]), [*map(self._value, step.operands)]
        adds = step.flows[i] is Flow.ADD
        if step.op is Op.GATHER:
            return _line(ops.SCATTER, n, self._list(step.index + target), upstream)
        if step.op is Op.SPREAD or (step.op is Op.AFFINE and i == 2):
            return _line(ops.COLLECT, n, 1, target, upstream, adds=adds, m=m)
        if step.op is Op.AFFINE and i == 1:
            return _line(ops.TO_INPUTS, k, n, target, operands[0], upstream, adds=adds, m=m)
        if step.op in (Op.AFFINE, Op.LOOKUP):
            op = ops.TO_WEIGHTS if step.op is Op.AFFINE else ops.TO_TABLE
            return _line(op, n, k, target, upstream, operands[1], adds=adds, m=m)
        if step.rule in (rules.add, rules.total):
            return _line(ops.PASS, n, k, target, upstream, adds=adds)
        if step.rule is rules.mul:
            return _line(ops.TIMES, n, 1, target, upstream, operands[1 - i], adds=adds)
        if step.out not in self._slopes:
            return _line(ops.GATE, n, 1, target, upstream, operands[0], adds=adds)
        return _line(ops.TIMES, n, k, target, upstream, self._slopes[step.out] + i * n, adds=adds)


def _sizes(step: Step) -> tuple[int, int, int]:
    """The n, k and m of its instructions."""
    n = step.out.size // step.columns
    return n, step.operands[0].size // n, step.columns


def _line(
    op: int,
    n: int,
    k: int,
    out: int,
    a: int = 0,
    b: int = 0,
    c: int = 0,
    adds: bool = False,
    m: int = 1,
) -> tuple[int, ...]:
    return op, adds, n, k, m, out, a, b, c
