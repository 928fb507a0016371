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
from ...support.arrays import Array
from ..program import Block, Flow, Indices, Op, Program, Step
from ..replay import SLICE, Replay, aligned, seconds
from . import instructions as ops
from . import kernel
from .simd import LANES
from .vector_rules import RULES

_LINE = 8  # floats in a cache line
_TILE = 96  # rows at a time. A power of 2 would crowd the slots into a few sets of the cache.


class NativeReplay(Replay):
    def __init__(self, program: Program) -> None:
        code = _Code(program)
        tile = min(_TILE, max(2**23 // code.n_slots // LANES, 1) * LANES)
        origin = _whole_lines(-code.lowest)
        self._memory = aligned(origin + code.n_slots * tile)
        shared, grads = (self._memory[origin + at :][: program.n_shared] for at in code.bases)
        super().__init__(program, shared, grads)
        self.most_rows = tile * max(1, int(SLICE / seconds("native", program, 1, tile)))
        sizes = origin, *code.bases, program.n_shared, program.n_trained, program.n_per_row, tile
        self._program_args = (
            np.array([line for part in code.parts for line in part], np.int64).reshape(-1),
            np.concatenate(code.index),
            (*sizes, *map(len, code.parts)),
            self._memory,
        )

    def _run(self, rows: Array, outputs: Array, seed: float | None) -> bool:
        n, results = len(rows), np.empty(outputs.shape)
        mode = kernel.FORWARD if seed is None else kernel.GRADIENT
        unused = np.empty(0), np.empty((0, 0)), 0
        sound = self._call(rows, np.arange(n), 0, n, 1, results, mode, seed or 0.0, *unused)
        outputs[...] = results
        return sound == 1

    def train(
        self,
        rows: Array,
        order: Indices,
        start: int,
        batch_size: int,
        n_steps: int,
        outputs: Array,
        optimizer: SGD | Adam,
        moments: Array,
        steps_before: int,
    ) -> int:
        """Take optimiser steps on `weights` and `moments`, and return how many were sound.

        If that is not all of them, both are spoiled.
        """
        if isinstance(optimizer, SGD):
            mode, own = kernel.SGD, (optimizer.momentum, 0.0, 0.0)
        else:
            mode, own = kernel.ADAM, (*optimizer.betas, optimizer.eps)
        settings = np.array([optimizer._rate(), optimizer.weight_decay, *own], float)
        batches = rows, order, start, batch_size, n_steps, outputs
        return self._call(*batches, mode, 0.0, settings, moments, steps_before)

    def _call(self, rows: Array, *args: Any) -> int:
        rows = np.ascontiguousarray(rows).view()
        rows.flags.writeable = False  # numba would compile once for each kind of array
        first_call = not kernel.kernel.signatures
        with _compiling() if first_call else nullcontext():
            return int(kernel.kernel(*self._program_args, rows, *args))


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
        n, out, operands = step.out.size, self._value(step.out), [*map(self._value, step.operands)]
        a, b, k = operands[0], operands[-1], step.operands[0].size // n
        if step.op is Op.GATHER:
            return _line(ops.GATHER, n, self._list(step.index + a), out)
        if step.op is Op.SPREAD:
            return _line(ops.SPREAD, n, 0, out, a)
        if step.op is Op.AFFINE:
            return _line(ops.AFFINE, n, k, out, a, operands[1], b)
        if step.rule is rules.total:
            return _line(ops.TOTAL, n, k, out, a)
        if step.rule is rules.logsumexp:
            return _line(ops.LOGSUMEXP, n, k, out, a, 0, self._room_for_slopes(step.out, k * n))
        if step.rule is rules.cross_entropy:
            slopes = self._room_for_slopes(step.out, k * n)
            return _line(ops.CROSS_ENTROPY, n, k - 1, out, a, 0, slopes)
        if step.rule is rules.mul:
            return _line(ops.TIMES, n, 1, out, a, b)
        if step.rule in (rules.add, rules.relu) and not step.out.shared:
            return _line(ops.ADD if step.rule is rules.add else ops.RELU, n, 0, out, a, b)
        slopes = self._room_for_slopes(step.out, 2 * n)
        return _line(ops.RULE, n, RULES.index(step.rule), out, a, b, slopes)

    def _backward(self, step: Step, i: int) -> tuple[int, ...]:
        """The instruction that hands the step's gradient on to operand i."""
        n, upstream, target = step.out.size, self._grad(step.out), self._grad(step.operands[i])
        operands, k = [*map(self._value, step.operands)], step.operands[0].size // n
        adds = step.flows[i] is Flow.ADD
        if step.op is Op.GATHER:
            return _line(ops.SCATTER, n, self._list(step.index + target), upstream)
        if step.op is Op.SPREAD or (step.op is Op.AFFINE and i == 2):
            return _line(ops.COLLECT, n, 0, target, upstream, adds=adds)
        if step.op is Op.AFFINE and i == 1:
            return _line(ops.TO_INPUTS, k, n, target, operands[0], upstream, adds=adds)
        if step.op is Op.AFFINE:
            return _line(ops.TO_WEIGHTS, n, k, target, upstream, operands[1], adds=adds)
        if step.rule in (rules.add, rules.total):
            return _line(ops.PASS, n, k, target, upstream, adds=adds)
        if step.rule is rules.mul:
            return _line(ops.TIMES, n, 1, target, upstream, operands[1 - i], adds=adds)
        if step.out not in self._slopes:
            return _line(ops.GATE, n, 0, target, upstream, operands[0], adds=adds)
        return _line(ops.TIMES, n, k, target, upstream, self._slopes[step.out] + i * n, adds=adds)


def _line(
    op: int, n: int, k: int, out: int, a: int = 0, b: int = 0, c: int = 0, adds: bool = False
) -> tuple[int, ...]:
    return op, adds, n, k, out, a, b, c
