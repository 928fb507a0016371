"""The one function that Python calls: batches in tiles, forward and backward, and the updates."""

import hashlib
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

from ... import rules
from ...support.arrays import Array, Indices
from .. import array_rules
from .instructions import FIELDS, all_finite, run
from .simd import (
    LANES,
    P,
    compiled,
    floats_at,
    inlined,
    ints_at,
    load,
    on_stack,
    pasted,
    pointer,
    store,
    transpose,
)

FORWARD, GRADIENT, SGD, ADAM = range(4)  # how far a call goes with each batch

# A plan is a row of whole numbers that tells where a program and its table of rows are in memory,
# and how large they are.
PLAN = 17
(
    ROWS, CODE, INDEX, ORIGIN, SHARED, GRADS, N_COLUMNS, N_OUTPUTS, N_SHARED, N_TRAINED, N_PER_ROW,
    TILE, LONE_WIDTH, N_SETUP, N_FORWARD, N_BACKWARD, N_FINISH,
) = range(PLAN)  # fmt: skip


@compiled
def _load_rows(inputs: P, rows: P, n_columns: int, order: P, count: int, width: int) -> None:
    """Turn rows into columns. Spare lanes repeat the last row, so they are sound if it is."""
    if width == 1:
        _copy(inputs, rows + order[0] * n_columns, n_columns)
        return
    offsets = on_stack()
    for start in range(0, width, LANES):
        for t in range(LANES):
            offsets[t] = order[min(start + t, count - 1)] * n_columns
        if n_columns >= LANES:
            for column in range(0, n_columns, LANES):
                j = min(column, n_columns - LANES)  # the last square overlaps the one before
                transpose(rows + j, offsets, inputs + (j * width + start), width)
        else:
            for j in range(n_columns):
                for t in range(LANES):
                    inputs[j * width + start + t] = rows[offsets[t] + j]


@inlined
def _copy(out: P, source: P, count: int) -> None:
    for t in range(0, count - LANES + 1, LANES):
        store(out + t, load(source + t))
    for t in range(count - count % LANES, count):
        out[t] = source[t]


@compiled
def _update(
    mode: int, settings: P, step: int, w: P, gradient: P, m: P, v: P, n: int, last: bool
) -> bool:
    """The step of optim.py. It returns whether the new state is sound."""
    lr, decay, beta1, beta2, eps = settings[0], settings[1], settings[2], settings[3], settings[4]
    if mode == ADAM:
        root = math.sqrt(1 - math.pow(beta2, float(step)))
        rate = lr * root / (1 - math.pow(beta1, float(step)))
        for i in range(n):
            g = gradient[i] + decay * w[i]
            m[i], v[i] = beta1 * m[i] + (1 - beta1) * g, beta2 * v[i] + (1 - beta2) * g * g
            w[i] -= rate * m[i] / (math.sqrt(v[i]) + eps * root)
        return all_finite(w, n) and all_finite(v, n)  # type: ignore[no-any-return]
    if beta1 or last:
        for i in range(n):
            m[i] = beta1 * m[i] + (gradient[i] + decay * w[i])
            w[i] -= lr * m[i]
    else:  # without momentum, only the last velocity is ever seen
        for i in range(n):
            w[i] -= lr * (gradient[i] + decay * w[i])
    return all_finite(w, n)  # type: ignore[no-any-return]


@pasted
def _run_rows(plan: P, order: P, size: int, results: P, stride: int, seed: float) -> bool:
    """One program on `size` rows, and with a seed also backward. It returns whether it is sound."""
    slots, index, n_per_row = floats_at(plan[ORIGIN]), ints_at(plan[INDEX]), plan[N_PER_ROW]
    setup = ints_at(plan[CODE])
    forward = setup + plan[N_SETUP] * FIELDS
    backward = forward + plan[N_FORWARD] * FIELDS
    finish = backward + plan[N_BACKWARD] * FIELDS
    if plan[N_SETUP]:
        run(setup, plan[N_SETUP], index, slots, 1, True)
    if not all_finite(floats_at(plan[SHARED]) + plan[N_TRAINED], plan[N_SHARED] - plan[N_TRAINED]):
        return False
    for first in range(0, size, plan[TILE]):
        count = min(plan[TILE], size - first)
        width = plan[LONE_WIDTH] if count == 1 else (count + LANES - 1) // LANES * LANES
        _load_rows(slots, floats_at(plan[ROWS]), plan[N_COLUMNS], order + first, count, width)
        run(forward, plan[N_FORWARD], index, slots, width, first == 0)
        if not all_finite(slots, n_per_row * width):
            return False
        for k in range(plan[N_OUTPUTS]):  # the index starts with the outputs' slots
            _copy(results + (k * stride + first), slots + index[k] * width, count)
        if seed:
            upstream = slots + (n_per_row + index[0]) * width
            for t in range(width):
                upstream[t] = seed if t < count else 0.0
            run(backward, plan[N_BACKWARD], index, slots, width, first == 0)
    if seed and plan[N_FINISH]:
        run(finish, plan[N_FINISH], index, slots, 1, True)
    return True


def _make_kernel(checksum: str) -> Any:
    def kernel(
        plans: Indices,
        kinds: Indices,
        order: Indices,
        n_rows: int,
        start: int,
        batch_size: int,
        n_batches: int,
        outputs: Array,
        mode: int,
        seed: float,
        settings: Array,
        state: Array,
        steps_before: int,
    ) -> int:
        """Run batches from place `start` on, and return how many were sound.

        Place i stands for row order[i] of plan kinds[i], and has column i of `outputs`. A batch
        never crosses the end of an epoch of `n_rows`. The rows of `state` are the optimiser's two
        moments, and room to add up gradients. The weights are those of plan 0.
        """
        checksum  # noqa: B018 (numba's cache keys on what a function closes over)
        weights, n, m = floats_at(plans[0, SHARED]), plans[0, N_TRAINED], pointer(state)
        v, total, several = m + state.shape[1], m + 2 * state.shape[1], len(plans) > 1
        if not all_finite(weights, n):
            return 0
        for batch in range(n_batches):
            size = min(batch_size, n_rows - start % n_rows, len(order) - start)
            share = 0.0 if mode == FORWARD else seed or 1 / size
            first, end, gradient = start, start + size, total
            while first < end:  # each run of rows of one kind
                kind, last = (kinds[first], first + 1) if several else (0, end)
                while last < end and kinds[last] == kind:
                    last += 1
                plan = pointer(plans) + kind * PLAN
                if kind:
                    _copy(floats_at(plan[SHARED]), weights, n)
                rows, results = pointer(order) + first, pointer(outputs) + first
                if not _run_rows(plan, rows, last - first, results, len(order), share):
                    return batch
                grads = floats_at(plan[GRADS])
                if last - first == size:
                    gradient = grads
                else:
                    for i in range(n):
                        total[i] = grads[i] + (total[i] if first > start else 0.0)
                first = last
            if mode == GRADIENT and not all_finite(gradient, n):
                return batch
            step, final = steps_before + batch + 1, batch == n_batches - 1
            if mode >= SGD and not _update(
                mode, pointer(settings), step, weights, gradient, m, v, n, final
            ):
                return batch
            start = end
        return n_batches

    dispatcher = numba.njit(kernel, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles anew
        dispatcher.enable_caching()
    return dispatcher


# numba notices a change to this file, but not to the others that are compiled into the kernel.
_SOURCES = [Path(rules.__file__), Path(array_rules.__file__), *Path(__file__).parent.glob("*.py")]
kernel = _make_kernel(hashlib.sha256(b"".join(map(Path.read_bytes, sorted(_SOURCES)))).hexdigest())
