"""The expressions by which an engine of arrays is tried. NumPy gives their right values."""

from typing import Any, NamedTuple

import numpy as np

from ...foreign.expressions import OPS, Expr, a, b
from ...support.arrays import Array

Shape = tuple[int, ...]


class ArrayForm(NamedTuple):
    shapes: tuple[Shape, ...]  # of a, and perhaps b
    spellings: list[str]  # NumPy's comes first
    family: str = ""  # "broadcasting", or shapes that an op need not be meant for


# Square shapes come too, since only there does a wrong axis or transpose pass without a crash.
ODD, SQUARE = (3, 2), (2, 2)
_BROADCASTS: list[tuple[Shape, Shape]] = [
    (ODD, (2,)),
    (ODD, (1, 2)),
    (ODD, (3, 1)),
    (SQUARE, (2,)),
    (SQUARE, (2, 1)),
]
_BROADCASTS += [(ODD, (1,)), ((3, 1), (1, 2)), ((2, 3, 2), (3, 1)), ((2, 2, 2), (2,))]
_PRODUCTS: dict[str, list[tuple[Shape, Shape]]] = {
    "": [(SQUARE, SQUARE), ((2, 3), ODD), (ODD, (2, 1))],
    "vectors": [(ODD, (2,)), ((3,), ODD), ((2,), (2,)), (SQUARE, (2,)), ((2,), SQUARE)],
    "stacks of matrices": [((2, 3, 2), SQUARE), ((2, 2, 2), (2, 2, 2))],
}
_AXES = ["axis=0", "axis=1", "axis=-1", "axis=0, keepdims=True", "axis=1, keepdims=True"]


def _reduction(op: str) -> list[ArrayForm]:
    def form(shape: Shape, how: str) -> ArrayForm:
        ways = (how.replace("axis", axis) for axis in ("axis", "dim", "axes"))
        calls = [f"a.{op}({w})" for way in ways for w in (way, way.replace("keepdims", "keepdim"))]
        return ArrayForm((shape,), [*calls, f"{calls[3]}[0]"] if op == "max" else calls)

    forms = [form(shape, how) for how in ["", *_AXES] for shape in (ODD, SQUARE)]
    return [*forms, *(form((2, 3, 2), f"axis={axes}") for axes in [(0, 2), (2, 0)])]


_ORDER = ["a.transpose(1, 2, 0)", "a.transpose((1, 2, 0))", "a.permute(1, 2, 0)"]
_T = ["a.T", "a.T()", "a.transpose()", "a.t()", "a.transpose(1, 0)", "a.transpose((1, 0))"]
_PRODUCT = ["a @ b", "a.matmul(b)", "a.dot(b)", "a.mm(b)"]
_INDICES = ["1", ":, 1:", "np.array([0, 2, 0])", "np.array([0, 1, 0]), np.array([1, 0, 1])"]
NEW_OPS = {
    "sum": _reduction("sum"),
    "@": [ArrayForm(s, _PRODUCT, family) for family, shapes in _PRODUCTS.items() for s in shapes],
    "T": [ArrayForm((ODD,), _T), ArrayForm((SQUARE,), _T), ArrayForm(((2, 2, 2),), _ORDER)],
    "reshape": [ArrayForm((ODD,), ["a.reshape(2, 3)", "a.reshape((2, 3))", "a.view(2, 3)"])],
    "[]": [ArrayForm((ODD,), [f"a[{index}]"]) for index in _INDICES],
    "mean": _reduction("mean"),
    "max": _reduction("max"),
}
METHODS = {
    "@": ["__matmul__", "matmul", "dot", "mm"],
    "T": ["T", "transpose", "t", "permute"],
    "reshape": ["reshape", "view"],
    "[]": ["__getitem__"],
    **{op: [op] for op in ("sum", "mean", "max")},
}
_FUNCTIONS: dict[str, Any] = {
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "relu": lambda x: np.maximum(x, 0),
    "softplus": lambda x: np.logaddexp(0, x),
    "neg": np.negative,
}


def old_forms(op: str, calls: dict[str, str]) -> list[ArrayForm]:
    """An op on single numbers, now on arrays. `calls` has the ops that they write as methods."""

    def form(expr: Expr, *shapes: Shape, family: str = "") -> ArrayForm:
        return ArrayForm(shapes, [expr.code(), expr.code(calls)], family)

    if op not in ("+", "*", "-", "/"):
        return [form(OPS[op][0].expr, ODD)]
    both = Expr(op, (a, b))
    shapes = [pair for pair in _BROADCASTS for pair in (pair, pair[::-1])]
    forms = [form(both, *pair, family="broadcasting") for pair in shapes]
    return [form(both, ODD, ODD), *forms, form(Expr(op, (a, 2)), ODD, family="broadcasting")]


def leaves_for(op: str, form: ArrayForm) -> dict[str, Array]:
    """Small numbers that differ from each other and from 0, and that float32 holds exactly."""
    numbers = np.array([2, -1, 0.5, 3, -2.5, 1.5, -0.5, 4, 1, -2, 2.5, -1.5])
    numbers = abs(numbers) if op in ("log", "sqrt") else numbers
    pairs = zip("ab", (numbers, numbers[::-1]), form.shapes)
    return {name: np.resize(xs, shape) for name, xs, shape in pairs}


def right_value(op: str, form: ArrayForm, leaves: Any) -> Any:
    if op in OPS and OPS[op][0].expr.operands == (a,):
        return (_FUNCTIONS.get(op) or getattr(np, op))(leaves["a"])
    return eval(form.spellings[0], {"np": np}, dict(leaves))
