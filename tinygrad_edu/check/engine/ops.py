"""The ops that an engine may have, and the expressions by which each is tried."""

from typing import NamedTuple

Point = tuple[float, ...]


class Form(NamedTuple):
    """One way of writing an op, in `a` and perhaps `b`."""

    code: str
    method: str
    points: tuple[Point, ...]
    optional: bool = False  # many good engines refuse it, so a crash means only that it is missing


_TWO = (3.0, 5.0), (-1.5, 0.5), (2.0, 2.0), (0.0, 2.0)
_ANY, _NOT_ZERO, _POSITIVE = ((0.5,), (-1.5,), (0.0,)), ((3.0,), (-1.5,)), ((3.0,), (0.5,))


def _operator(sign: str, name: str) -> list[Form]:
    return [
        Form(f"a {sign} b", f"__{name}__", _TWO),
        Form(f"a {sign} 2", f"__{name}__", _NOT_ZERO, optional=True),
        Form(f"2 {sign} a", f"__r{name}__", _NOT_ZERO),
    ]


OPS: dict[str, list[Form]] = {
    "+": _operator("+", "add"),
    "*": _operator("*", "mul"),
    "**": [
        Form("a ** 3", "__pow__", (*_NOT_ZERO, (0.0,)), optional=True),
        Form("a ** -1", "__pow__", _NOT_ZERO, optional=True),
        Form("a ** 0.5", "__pow__", _POSITIVE, optional=True),
        Form("a ** b", "__pow__", ((3.0, 2.0), (0.5, 1.5)), optional=True),
        Form("2 ** a", "__rpow__", _NOT_ZERO),
    ],
    "neg": [Form("-a", "__neg__", _NOT_ZERO)],
    "-": _operator("-", "sub"),
    "/": _operator("/", "truediv"),
    **{name: [Form(f"a.{name}()", name, _ANY)] for name in ("exp", "tanh", "sigmoid")},
    "relu": [Form("a.relu()", "relu", _NOT_ZERO)],  # at the kink either slope will do
    **{name: [Form(f"a.{name}()", name, _POSITIVE)] for name in ("log", "sqrt")},
    **{name: [Form(f"a.{name}()", name, _ANY)] for name in ("sin", "cos", "softplus")},
    "abs": [Form("abs(a)", "__abs__", _NOT_ZERO)],
}
OTHER_NAMES = {"add": "+", "mul": "*", "pow": "**", "sub": "-", "div": "/", "truediv": "/"}

# Graphs in which a node is used twice, smallest first. Each walk that is not topological trips on
# one of them. In the last, two nodes have the same number.
DIAMONDS = [
    ["u = a * b", "out = u * u + u"],
    ["u = a * b", "out = u + u * u"],
    ["u = a * b", "out = u * b * a + u"],
    ["u = a * b", "out = u + a * (b * u)"],
    ["u = a * b", "v = u * a + u", "out = v * u + v * b * v"],
    ["u = a * b", "v = u + a * u", "w = v + u * (v * b)", "out = u * w + (w * v + w) * a"],
    ["u = a * b", "v = b * a", "out = u * a + v"],
]
