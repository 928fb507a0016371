"""Matrix products. Each row of x, of the result and of their gradients is `width` numbers long."""

from typing import Any

from .simd import (
    LANES,
    P,
    V,
    compiled,
    first,
    inlined,
    join,
    lane,
    load,
    load_like,
    register_sums,
    splat_like,
    store,
    store_first,
    zeros,
)

_MANY_REGISTERS = LANES != 4  # AVX has 16, too few for four rows of four and what they multiply
_OUTER_ROWS = 4 if _MANY_REGISTERS else 2


@compiled
def product(
    out: P, W: P, x: P, bias: P, n: int, k: int, width: int, forward: bool, adds: bool
) -> None:
    """Forward, out = W x + bias with W shaped (n, k). Else out (+)= Wᵀ x with W shaped (k, n)."""
    start = 0
    while start < width:
        left, args = width - start, (out + start, W, x + start, bias, n, k, width)
        if _MANY_REGISTERS and left >= 4 * LANES:
            start += _panel(zeros(4), 4 * LANES, args, forward, adds)
        elif left >= 2 * LANES:
            start += _panel(zeros(2), 2 * LANES, args, forward, adds)
        elif left == LANES:
            start += _panel(zeros(1), LANES, args, forward, adds)
        else:
            start += _panel(zeros(2), left, args, forward, adds)


@inlined
def _panel(zero: V, count: int, args: Any, forward: bool, adds: bool) -> int:
    """`count` columns, which fit in a vector like `zero`, four rows at a time."""
    out, W, x, bias, n, k, width = args
    down, across = (k, 1) if forward else (1, n)
    for i0 in range(0, n, 4):
        # Past the end, the last row is worked out again.
        i1, i2, i3 = min(i0 + 1, n - 1), min(i0 + 2, n - 1), min(i0 + 3, n - 1)
        out0, out1, out2, out3 = _four_rows(out, i0, n, width)
        sum0 = sum1 = sum2 = sum3 = zero
        if forward:
            sum0, sum1 = splat_like(bias[i0], zero), splat_like(bias[i1], zero)
            sum2, sum3 = splat_like(bias[i2], zero), splat_like(bias[i3], zero)
        elif adds:
            sum0, sum1 = load_like(out0, zero), load_like(out1, zero)
            sum2, sum3 = load_like(out2, zero), load_like(out3, zero)
        for j in range(k):
            xs, w = load_like(x + j * width, zero), W + j * across
            sum0 += w[i0 * down] * xs
            sum1 += w[i1 * down] * xs
            sum2 += w[i2 * down] * xs
            sum3 += w[i3 * down] * xs
        store_first(out0, sum0, count)
        store_first(out1, sum1, count)
        store_first(out2, sum2, count)
        store_first(out3, sum3, count)
    return count


@compiled
def outer(out: P, upstream: P, x: P, n: int, k: int, width: int, adds: bool) -> None:
    """out (+)= upstream xᵀ, shaped (n, k): the gradient of W. It takes four columns at a time."""
    if width % LANES:
        _outer(out, upstream, x, n, k, width, width % LANES, adds)
    else:  # the compiler makes this one without the last terms, which cost registers
        _outer(out, upstream, x, n, k, width, 0, adds)


@inlined
def _outer(out: P, upstream: P, x: P, n: int, k: int, width: int, rest: int, adds: bool) -> None:
    for j in range(0, k, 4):
        xs = _four_rows(x, j, k, width)
        for i in range(0, n, _OUTER_ROWS):
            gs, sums = _four_rows(upstream, i, n, width), (zeros(4), zeros(4), zeros(4), zeros(4))
            for t in range(0, width - rest, LANES):
                sums = _with_terms(sums, gs, xs, t, LANES)
            if rest:
                sums = _with_terms(sums, gs, xs, width - rest, rest)
            sum0, sum1, sum2, sum3 = sums
            corner = out + (i * k + j)
            _put(corner, sum0, k - j, adds)
            if i + 1 < n:
                _put(corner + k, sum1, k - j, adds)
            if _OUTER_ROWS == 4 and i + 2 < n:
                _put(corner + 2 * k, sum2, k - j, adds)
            if _OUTER_ROWS == 4 and i + 3 < n:
                _put(corner + 3 * k, sum3, k - j, adds)


@inlined
def _with_terms(sums: Any, gs: Any, xs: Any, t: int, count: int) -> tuple[V, V, V, V]:
    """The sums, after `count` more terms from place t on."""
    x0, x1 = first(load(xs[0] + t), count), first(load(xs[1] + t), count)
    x2, x3 = first(load(xs[2] + t), count), first(load(xs[3] + t), count)
    x, (sum0, sum1, sum2, sum3) = join(join(x0, x1), join(x2, x3)), sums
    sum0 += _four_times(first(load(gs[0] + t), count)) * x
    sum1 += _four_times(first(load(gs[1] + t), count)) * x
    if _OUTER_ROWS == 4:
        sum2 += _four_times(first(load(gs[2] + t), count)) * x
        sum3 += _four_times(first(load(gs[3] + t), count)) * x
    return sum0, sum1, sum2, sum3


@inlined
def _four_rows(batch: P, i: int, n: int, width: int) -> tuple[P, P, P, P]:
    second, third, fourth = min(i + 1, n - 1), min(i + 2, n - 1), min(i + 3, n - 1)
    return batch + i * width, batch + second * width, batch + third * width, batch + fourth * width


@inlined
def _four_times(v: V) -> V:
    return join(join(v, v), join(v, v))


@inlined
def _put(out: P, registers: V, room: int, adds: bool) -> None:
    sums = register_sums(registers)
    if room >= 4:
        store(out, sums + load_like(out, sums) if adds else sums)
    else:
        for j in range(room):
            out[j] = lane(sums, j) + (out[j] if adds else 0.0)
