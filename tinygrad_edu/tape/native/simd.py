"""Vectors of floats and raw pointers for numba.

LLVM's own vectoriser guards each loop with checks that cost more than a loop over one small batch.
Here the width is explicit: a `Vector` takes + - * / and comparisons, also with plain numbers, and
one wider than a register is split over several. The only liberty taken is to fuse a * b + c.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = numba.config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
LANES = 8 if "+avx512f" in _FEATURES else 4 if "+avx" in _FEATURES else 2  # floats in a register

P: TypeAlias = Any  # in annotations, a Pointer
V: TypeAlias = Any  # and a Vector

_DOUBLE, _INT, _INDEX = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
Compiler = Callable[[Callable[..., Any]], Callable[..., Any]]
compiled: Compiler = numba.njit(**_OPTIONS)
inlined: Compiler = numba.njit(forceinline=True, **_OPTIONS)
# Not compiled by itself, which would compile all that it calls once more.
pasted: Compiler = numba.njit(inline="always", **_OPTIONS)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, size: int, element: Any = _DOUBLE) -> None:
        self.size, self.llvm = size, ir.VectorType(element, size)
        super().__init__(f"Vector({size}, {element})")


class Pointer(types.CPointer):  # type: ignore[misc]
    """Takes `p[i]` and `p + i`. Unlike an array it is passed on without counting references."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype)
        self.name = f"Pointer({dtype})"


register_model(Vector)(lambda manager, t: models.PrimitiveModel(manager, t, t.llvm))
register_model(Pointer)(models.PointerModel)


def _shuffle(builder: Any, a: Any, b: Any, picks: Sequence[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INDEX, len(picks)), list(picks)))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, size: int) -> Any:
    if isinstance(kind, Vector):
        return value
    number = context.cast(builder, value, kind, types.float64)
    one = builder.insert_element(ir.Constant(Vector(1).llvm, None), number, _INDEX(0))
    return _shuffle(builder, one, one, [0] * size)


def _emitter(emit: Callable[..., Any], size: int) -> Callable[..., Any]:
    """Code generation for `emit(builder, *vectors)`, with plain numbers repeated to fit."""
    return lambda context, builder, signature, args: emit(
        builder, *[_as_vector(context, builder, *pair, size) for pair in zip(args, signature.args)]
    )


def _operator(functions: Sequence[Any], emit: Callable[..., Any], element: Any = _DOUBLE) -> None:
    def typer(a: Any, b: Any) -> Any:
        sizes = [t.size for t in (a, b) if isinstance(t, Vector)]
        return Vector(sizes[0], element) if sizes else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _emitter(emit, signature.return_type.size)(context, builder, signature, args)

    for function in functions:
        type_callable(function)(lambda context: typer)
        for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(function, *kinds)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


_operator([operator.add, operator.iadd], _arithmetic("fadd"))
_operator([operator.sub, operator.isub], _arithmetic("fsub"))
_operator([operator.mul], _arithmetic("fmul"))
_operator([operator.truediv], _arithmetic("fdiv"))
for _name, _sign in {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _operator([getattr(operator, _name)], _comparison(_sign), ir.IntType(1))


@type_callable(operator.add)  # type: ignore[untyped-decorator]
def _type_offset(context: Any) -> Any:
    return lambda p, i: p if isinstance(p, Pointer) and isinstance(i, types.Integer) else None


@lower_builtin(operator.add, Pointer, types.Integer)  # type: ignore[untyped-decorator]
def _offset(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(args[0], [args[1]])


primitive: Compiler = intrinsic  # it takes the arguments' types, and returns a signature and code


@primitive
def pointer(typing: Any, array: Any) -> Any:
    return (
        Pointer(array.dtype)(array),
        lambda context, builder, signature, args: (
            context.make_array(array)(context, builder, args[0]).data
        ),
    )


def _at(dtype: Any) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

    return primitive(lambda typing, address: (Pointer(dtype)(address), emit))


floats_at, ints_at = _at(types.float64), _at(types.int64)  # the pointer with this address


@primitive
def on_stack(typing: Any) -> Any:
    """Room for LANES whole numbers."""
    return Pointer(types.int64)(), lambda context, builder, signature, args: cgutils.alloca_once(
        builder, _INT, LANES
    )


def _splat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _as_vector(context, builder, args[0], signature.args[0], signature.return_type.size)


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(builder.bitcast(args[0], signature.return_type.llvm.as_pointer()), align=8)


# A number in every lane, and numbers from memory: one register's worth, or as many as in `like`.
splat = primitive(lambda typing, number: (Vector(LANES)(number), _splat))
splat_like = primitive(lambda typing, number, like: (like(number, like), _splat))
load = primitive(lambda typing, address: (Vector(LANES)(address), _load))
load_like = primitive(lambda typing, address, like: (like(address, like), _load))


@primitive
def store(typing: Any, address: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[1], builder.bitcast(args[0], vector.llvm.as_pointer()), align=8)

    return types.none(address, vector), emit


def _blend(builder: Any, count: Any, a: Any, b: Any) -> Any:
    """The first `count` lanes of a, and the rest of b."""
    lanes = ir.VectorType(_INT, a.type.count)
    counts = builder.insert_element(ir.Constant(lanes, None), count, _INDEX(0))
    counts = _shuffle(builder, counts, counts, [0] * lanes.count)
    first = builder.icmp_signed("<", ir.Constant(lanes, list(range(lanes.count))), counts)
    return builder.select(first, a, b)


@primitive
def first(typing: Any, vector: Any, count: Any) -> Any:
    """The vector with zeros after its first `count` lanes."""
    return vector(vector, types.int64), lambda context, builder, signature, args: _blend(
        builder, args[1], args[0], ir.Constant(vector.llvm, None)
    )


@primitive
def store_first(typing: Any, address: Any, vector: Any, count: Any) -> Any:
    """Store no more than `count` lanes. What lies behind them must be readable, and is kept."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target, new, count = builder.bitcast(args[0], vector.llvm.as_pointer()), args[1], args[2]
        with builder.if_else(builder.icmp_signed(">=", count, _INT(vector.size)), True) as cases:
            with cases[0]:
                builder.store(new, target, align=8)
            with cases[1]:
                old = builder.load(target, align=8)
                builder.store(_blend(builder, count, new, old), target, align=8)

    return types.none(address, vector, types.int64), emit


@primitive
def lane(typing: Any, vector: Any, i: Any) -> Any:
    return types.float64(
        vector, i
    ), lambda context, builder, signature, args: builder.extract_element(*args)


@primitive
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    return Vector(mask.size)(mask, a, b), _emitter(ir.IRBuilder.select, mask.size)


@primitive
def join(typing: Any, a: Any, b: Any) -> Any:
    """Two vectors of one width, end to end."""
    return Vector(2 * a.size)(a, b), lambda context, builder, signature, args: _shuffle(
        builder, args[0], args[1], range(2 * a.size)
    )


@primitive
def transpose(typing: Any, source: Any, offsets: Any, out: Any, stride: Any) -> Any:
    """Load LANES registers at these offsets, and store the square's columns `stride` apart."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        source, offsets, out, stride = args
        register, square = Vector(LANES).llvm.as_pointer(), []
        for i in range(LANES):
            row = builder.gep(source, [builder.load(builder.gep(offsets, [_INT(i)]))])
            square.append(builder.load(builder.bitcast(row, register), align=8))
        for _ in range(LANES.bit_length() - 1):
            picks = range(0, 2 * LANES, 2), range(1, 2 * LANES, 2)
            pairs = list(zip(square[::2], square[1::2]))
            square = [_shuffle(builder, a, b, half) for half in picks for a, b in pairs]
        for i, vector in enumerate(square):
            address = builder.gep(out, [builder.mul(stride, _INT(i))])
            builder.store(vector, builder.bitcast(address, register), align=8)

    return types.none(source, offsets, out, stride), emit


@primitive
def zeros(typing: Any, registers: Any) -> Any:
    """A vector as wide as this many registers. The count must be a constant."""
    if not isinstance(registers, types.IntegerLiteral):
        return None
    result = Vector(registers.literal_value * LANES)
    return result(registers), lambda *_: ir.Constant(result.llvm, None)


@primitive
def register_sums(typing: Any, vector: Any) -> Any:
    """The sum of each register in a vector."""

    def emit(builder: Any, v: Any) -> Any:
        while v.type.count * LANES > vector.size:
            evens, odds = (_shuffle(builder, v, v, range(k, v.type.count, 2)) for k in (0, 1))
            v = builder.fadd(evens, odds)
        return v

    return Vector(vector.size // LANES)(vector), _emitter(emit, vector.size)


def _lanewise(emit: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return primitive(lambda typing, x: (x(x), _emitter(emit, x.size)))


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        kind, full_name = ir.FunctionType(x.type, [x.type]), f"llvm.{name}.v{x.type.count}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [x])

    return _lanewise(emit)


def _on_bits(name: str, operand: int) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        bits = ir.VectorType(_INT, x.type.count)
        constant = ir.Constant(bits, [operand] * bits.count)
        return builder.bitcast(getattr(builder, name)(builder.bitcast(x, bits), constant), x.type)

    return _lanewise(emit)


magnitude, floor = _llvm("fabs"), _llvm("floor")
into_exponent = _on_bits("shl", 52)  # moves the low bits of a float into its exponent


def switch(functions: Sequence[Callable[..., Any]]) -> Callable[..., Any]:
    """`call(k, a, b)`, which runs the kth of these rules and gives (value, ∂/∂a, ∂/∂b)."""

    def typer(typing: Any, k: Any, a: Any, b: Any) -> Any:
        result = types.UniTuple(a, 3)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            done = builder.append_basic_block()
            parts = [cgutils.alloca_once(builder, args[1].type, zfill=True) for _ in range(3)]
            cases = builder.switch(args[0], done)
            for number, function in enumerate(functions):
                block = builder.append_basic_block()
                cases.add_case(args[0].type(number), block)
                builder.position_at_end(block)
                arity, kind = function.__code__.co_argcount, typing.resolve_value_type(function)
                call = typing.resolve_function_type(kind, (a, b)[:arity], {})
                values = context.get_function(kind, call)(builder, args[1 : 1 + arity])
                for i, part in enumerate(call.return_type):
                    value = builder.extract_value(values, i)
                    builder.store(context.cast(builder, value, part, a), parts[i])
                builder.branch(done)
            builder.position_at_end(done)
            return context.make_tuple(builder, result, [builder.load(part) for part in parts])

        return result(k, a, b), emit

    return primitive(typer)
