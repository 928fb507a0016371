"""The kernel's instructions, and what each does.

An instruction is a row of whole numbers: (op, adds, n, k, m, out, a, b, c). It works on n slots,
or on n rows of m slots, and writes to `out`, or with `adds` adds to it. All memory is one array
around an origin: an address from 0 up is a slot with a number for each row of the tile, and one
below 0 is a shared number.

A tile is a multiple of LANES rows wide, or else 1. Then a vector spans neighbouring slots.
"""

import math

from .products import outer, product
from .simd import (
    LANES,
    P,
    V,
    compiled,
    first,
    floor,
    inlined,
    lane,
    load,
    load_like,
    register_sums,
    splat,
    store,
    store_first,
    where,
    zeros,
)
from .vector_rules import N_TWINS, N_UNARY_TWINS, exponential, log1p, run_rule, run_twin

FIELDS = 9
(
    PASS,  # each of the k blocks in out (+)= a
    TIMES,  # each of the k blocks in out (+)= a × its block of b, where 0 × ∞ is 0
    ADD,
    RELU,
    GATE,  # out (+)= a where b is above 0
    CLEAR,  # zero the n slots listed in the index from place k on
    GATHER,  # out = those slots
    SCATTER,  # those slots += out
    RULE,  # out = the kth rule of a and b, with its slopes in c
    TOTAL,  # out = the sum of the k blocks in a
    SPREAD,  # out = shared a
    COLLECT,  # shared out (+)= a, summed over the rows
    AFFINE,  # out = shared a × b + shared c
    TO_INPUTS,  # out (+)= shared aᵀ × b
    TO_WEIGHTS,  # shared out (+)= a × bᵀ
    LOOKUP,  # out = row b of the k rows in shared a
    TO_TABLE,  # row b of shared out (+)= a
    LOGSUMEXP,  # out = that of the k blocks in a, with its slopes in c
    CROSS_ENTROPY,  # the same, with the labels as one more block
) = range(19)


@compiled
def run(code: P, count: int, index: P, memory: P, width: int, first_tile: bool) -> None:
    """Run instructions on `width` rows. After the first tile, shared gradients only add up.

    This is the interpreter's one switch. Its many branches are one for each kind of instruction.
    """
    for line in range(count):
        field = code + line * FIELDS
        op, adds, n, k, span = field[0], field[1] != 0, field[2], field[3], field[4] * width
        out, a = _at(memory, field[5], width), _at(memory, field[6], width)
        b, c = _at(memory, field[7], width), _at(memory, field[8], width)
        size = n * width
        if span == 1 and SPREAD <= op <= COLLECT:  # with one row, both are copies
            op, adds = PASS, adds or (op == COLLECT and not first_tile)
        if op <= GATE and k == 1:
            _simple(op, out, a, b, size, adds)
        elif op <= GATE:
            for j in range(k):
                _simple(PASS if op == PASS else TIMES, out + j * size, a, b + j * size, size, adds)
        elif op == RULE:
            if k >= N_TWINS or not _twin(k, out, a, b, c, size):
                _rule(k, out, a, b, c, size)
        elif op == AFFINE or op == TO_INPUTS:  # noqa: SIM109
            product(out, a, b, c, n, k, span, op == AFFINE, adds)
        elif op == TO_WEIGHTS:
            outer(out, a, b, n, k, span, adds or not first_tile)
        elif op == COLLECT:
            rest = span % LANES
            for i in range(n):
                total = _sum(a + i * span, span // LANES, LANES)
                if rest:
                    total += first(load(a + ((i + 1) * span - rest)), rest)
                before = out[i] if adds or not first_tile else 0.0
                out[i] = before + lane(register_sums(total), 0)
        elif op == SPREAD:
            for i in range(n):
                for t in range(0, width, LANES):
                    store(out + (i * width + t), splat(a[i]))
        elif op == TOTAL:
            for t in range(0, size, LANES):
                store_first(out + t, _sum(a + t, k, size), size - t)
        elif op >= LOGSUMEXP:
            whole, labelled = size - size % LANES, op == CROSS_ENTROPY
            for t in range(0, whole, LANES):
                store(out + t, _logsumexp(a + t, c + t, k, size, labelled, LANES))
            if whole < size:
                result = _logsumexp(a + whole, c + whole, k, size, labelled, size - whole)
                store_first(out + whole, result, size - whole)
        elif op == LOOKUP:
            _lookup(out, a, b, n, k, span)
        elif op == TO_TABLE:
            _to_table(out, a, b, n, k, span, adds or not first_tile)
        elif width == 1:
            _listed_numbers(op, out, memory, index + k, n)
        else:
            for i in range(n):
                listed, own = memory + index[k + i] * width, out + i * width
                for t in range(0, width, LANES):
                    if op == GATHER:
                        store(own + t, load(listed + t))
                    elif op == SCATTER:
                        _put(listed + t, load(own + t), True)
                    else:
                        store(listed + t, splat(0.0))


@inlined
def _simple(op: int, out: P, a: P, b: P, size: int, adds: bool) -> None:
    """The last vector may reach past the block, so what lies behind it is put back."""
    behind = load(out + size) if size % LANES else splat(0.0)
    if op == TIMES:
        for t in range(0, size, LANES):
            x, y = load(a + t), load(b + t)
            _put(out + t, where(x == 0.0, 0.0, where(y == 0.0, 0.0, x * y)), adds)
    elif op == ADD:
        for t in range(0, size, LANES):
            store(out + t, load(a + t) + load(b + t))
    elif op == RELU:
        for t in range(0, size, LANES):
            store(out + t, where(load(a + t) <= 0.0, 0.0, load(a + t)))
    elif op == GATE:
        for t in range(0, size, LANES):
            _put(out + t, where(load(b + t) <= 0.0, 0.0, load(a + t)), adds)
    else:
        for t in range(0, size, LANES):
            _put(out + t, load(a + t), adds)
    if size % LANES:
        store(out + size, behind)


@inlined
def _listed_numbers(op: int, own: P, memory: P, index: P, n: int) -> None:
    for i in range(n):
        if op == GATHER:
            own[i] = memory[index[i]]
        else:
            memory[index[i]] = memory[index[i]] + own[i] if op == SCATTER else 0.0


@compiled
def _lookup(out: P, table: P, indices: P, n: int, k: int, span: int) -> None:
    for t in range(span):
        sound = 0 <= indices[t] < k and indices[t] == int(indices[t])
        for i in range(n):
            out[i * span + t] = table[int(indices[t]) * n + i] if sound else math.nan


@compiled
def _to_table(out: P, upstream: P, indices: P, n: int, k: int, span: int, adds: bool) -> None:
    """The indices are sound, since the forward pass was."""
    for i in range(0 if adds else n * k):
        out[i] = 0.0
    for t in range(span):
        row = out + int(indices[t]) * n
        for i in range(n):
            row[i] += upstream[i * span + t]


@compiled
def all_finite(numbers: P, count: int) -> bool:
    """It adds up 0 × each number, which is NaN for any that is not finite."""
    many, few, rest, whole = zeros(LANES), splat(0.0), 0.0, count - count % (LANES * LANES)
    for t in range(0, whole, LANES * LANES):
        many += 0.0 * load_like(numbers + t, many)
    for t in range(whole, count - LANES + 1, LANES):
        few += 0.0 * load(numbers + t)
    for t in range(count - count % LANES, count):
        rest += 0.0 * numbers[t]
    return math.isfinite(rest + lane(register_sums(few + register_sums(many)), 0))


@inlined
def _at(memory: P, address: int, width: int) -> P:
    return memory + (address * width if address >= 0 else address)


@inlined
def _put(out: P, share: V, adds: bool) -> None:
    store(out, load(out) + share if adds else share)


@inlined
def _sum(start: P, count: int, stride: int) -> V:
    total = splat(0.0)
    for j in range(count):
        total += load(start + j * stride)
    return total


@compiled
def _rule(rule: int, out: P, a: P, b: P, slopes: P, size: int) -> None:
    for t in range(size):
        out[t], slopes[t], slopes[size + t] = run_rule(rule, a[t], b[t])


@compiled
def _twin(rule: int, out: P, a: P, b: P, slopes: P, size: int) -> bool:
    """Like `_rule`. It returns False if any lane was out of the twin's range."""
    total = splat(0.0)
    for t in range(0, size, LANES):
        value, da, db = run_twin(rule, load(a + t), load(b + t))
        store_first(out + t, value, size - t)
        store_first(slopes + t, da, size - t)
        if rule >= N_UNARY_TWINS:
            store_first(slopes + (size + t), db, size - t)
        total += value
    return math.isfinite(lane(register_sums(total), 0))


@inlined
def _logsumexp(scores: P, slopes: P, k: int, stride: int, labelled: bool, count: int) -> V:
    """rules.logsumexp of k scores, or rules.cross_entropy if a label follows them."""
    top = load(scores)
    for j in range(1, k):
        top = where(top < load(scores + j * stride), load(scores + j * stride), top)
    label = load(scores + k * stride) if labelled else splat(-1.0)
    rest, ones, others, chosen = splat(0.0), splat(-1.0), splat(0.0), splat(math.nan)
    for j in range(k):
        shifted = load(scores + j * stride) - top
        e = exponential(shifted)
        store_first(slopes + j * stride, e, count)
        rest, ones = rest + (e - floor(e)), ones + floor(e)  # a 1 would swamp a tiny sum
        others, chosen = others + where(label == j, 0.0, e), where(label == j, shifted, chosen)
    share = 1.0 / (1.0 + (rest + ones))
    for j in range(k):
        e = where(label == j, 0.0 - others, load(slopes + j * stride))
        store_first(slopes + j * stride, e * share, count)
    if labelled:
        store_first(slopes + k * stride, splat(0.0), count)
    return log1p(rest + ones) + (0.0 - chosen if labelled else top)
