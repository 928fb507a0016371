"""The one function that Python calls: batches in tiles, forward and backward, and the updates."""

import hashlib
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

from ... import rules
from ...support.arrays import Array
from .. import array_rules
from ..program import Indices
from .instructions import FIELDS, all_finite, run_shared, run_tile
from .simd import LANES, P, compiled, inlined, load, on_stack, pointer, store, transpose

FORWARD, GRADIENT, SGD, ADAM = range(4)  # how far a call goes with each batch


@compiled
def _load_rows(inputs: P, rows: P, n_columns: int, order: P, count: int, width: int) -> None:
    """Turn rows into columns. Spare lanes repeat the last row, so they are sound if it is."""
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


def _make_kernel(checksum: str) -> Any:
    def kernel(
        code: Indices,
        index: Indices,
        layout: tuple[int, ...],
        memory: Array,
        rows: Array,
        order: Indices,
        start: int,
        batch_size: int,
        n_batches: int,
        outputs: Array,
        mode: int,
        seed: float,
        settings: Array,
        moments: Array,
        steps_before: int,
    ) -> int:
        """Run batches of rows[order] from `start` on, and return how many were sound.

        A batch never crosses the end of an epoch. `outputs` has a column for each place in `order`.
        """
        checksum  # noqa: B018 (numba's cache keys on what a function closes over)
        origin, shared_at, grads_at, n_shared, n_trained, n_per_row, tile = layout[:7]
        n_setup, n_forward, n_backward, n_finish = layout[7:]
        slots, indices, results = pointer(memory) + origin, pointer(index), pointer(outputs)
        shared, grads = slots + shared_at, slots + grads_at
        setup = pointer(code)
        forward = setup + n_setup * FIELDS
        backward = forward + n_forward * FIELDS
        finish = backward + n_backward * FIELDS
        n_rows, n_columns = rows.shape
        if not all_finite(shared, n_trained):
            return 0
        for batch in range(n_batches):
            size = min(batch_size, n_rows - start % n_rows)
            run_shared(setup, n_setup, indices, slots)
            if not all_finite(shared + n_trained, n_shared - n_trained):
                return batch
            for first in range(start, start + size, tile):
                count = min(tile, start + size - first)
                width = (count + LANES - 1) // LANES * LANES
                _load_rows(slots, pointer(rows), n_columns, pointer(order) + first, count, width)
                run_tile(forward, n_forward, indices, slots, width, first == start)
                if not all_finite(slots, n_per_row * width):
                    return batch
                for k in range(len(outputs)):  # the index starts with the outputs' slots
                    _copy(results + (k * len(order) + first), slots + indices[k] * width, count)
                if mode != FORWARD:
                    upstream = slots + (n_per_row + index[0]) * width
                    for t in range(width):
                        upstream[t] = (seed or 1 / size) if t < count else 0.0
                    run_tile(backward, n_backward, indices, slots, width, first == start)
            if mode != FORWARD:
                run_shared(finish, n_finish, indices, slots)
            if mode == GRADIENT and not all_finite(grads, n_trained):
                return batch
            if mode >= SGD:
                m, step, last = pointer(moments), steps_before + batch + 1, batch == n_batches - 1
                v = m + moments.shape[1]
                if not _update(mode, pointer(settings), step, shared, grads, m, v, n_trained, last):
                    return batch
            start += size
        return n_batches

    dispatcher = numba.njit(kernel, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles anew
        dispatcher.enable_caching()
    return dispatcher


# numba notices a change to this file, but not to the others that are compiled into the kernel.
_SOURCES = [Path(rules.__file__), Path(array_rules.__file__), *Path(__file__).parent.glob("*.py")]
kernel = _make_kernel(hashlib.sha256(b"".join(map(Path.read_bytes, sorted(_SOURCES)))).hexdigest())
