"""The names that nodes, units and losses go by in every report and picture."""

import re
from collections.abc import Mapping, Sequence

from .. import rules
from ..engine import Value
from ..losses import Loss
from ..support.text import distinct, factor, number, printable, subscript

_INFIX = {rules.add: "+", rules.sub: "−", rules.mul: "×", rules.div: "/", rules.power: "**"}

# For each loss: its formula, and ∂L/∂f.
_LOSSES = {
    "squared": ("½(f − y)²", "f − y"),
    "logistic": ("logistic loss", "σ(f) − y"),
    "cross_entropy": ("−log softmax(f)[y]", "p − onehot(y)"),
    "hinge": ("max(0, 1 − y f)", "∂L/∂f"),
}


def loss_formulas(loss: Loss) -> tuple[str, str]:
    return ("loss(f, y)", "∂L/∂f") if callable(loss) else _LOSSES[loss]


def input_name(i: int) -> str:
    return f"x{subscript(i + 1)}"


def unit_name(letter: str, layer: int, unit: int, n_layers: int) -> str:
    """h₂ for unit 2 of the only hidden layer; with more layers h₁[2], as in b₁[2]."""
    if n_layers == 2:
        return f"{letter}{subscript(unit + 1)}"
    return f"{letter}{subscript(layer + 1)}[{unit + 1}]"


def output_name(letter: str, unit: int, n_outputs: int) -> str:
    if letter in "zδ":
        return f"{letter}_out" if n_outputs == 1 else f"{letter}_out[{unit + 1}]"
    return letter if n_outputs == 1 else f"{letter}{subscript(unit + 1)}"


class NodeNames(dict[Value, str]):
    """Each node's label, or else v₁, v₂, … by its place in the topological order."""

    def __init__(self, order: Sequence[Value]) -> None:
        labelled = [node for node in order if node.label]
        super().__init__(zip(labelled, distinct(printable(node.label) for node in labelled)))
        self._places = dict(zip(order, range(1, len(order) + 1)))

    def __missing__(self, node: Value) -> str:
        return f"v{subscript(self._places[node])}"


def grouped(name: str) -> str:
    """A name as part of a formula: in brackets if it is a formula itself, such as "a+b"."""
    return f"({name})" if re.search(r"[-−+*×·/^ ]", name) else name


def operands_of(node: Value) -> Sequence[Value | float]:
    return node._operands or node.parents


def expression(node: Value, names: Mapping[Value, str], digits: int = 6) -> str:
    """How a node is computed, as in "tanh(z₁)" or "a × 3". For a leaf, ""."""
    operands = operands_of(node)
    if not operands:
        return ""
    if node._rule is rules.dot:
        half = len(operands) // 2
        w, x = _letter(operands[:half], names, "w"), _letter(operands[half:-1], names, "x")
        return f"{w}·{x} + b" if operands[-1] else f"{w}·{x}"
    if node._rule in (rules.cross_entropy, rules.softmax):  # the last operand is a class
        return f"{node._op} of {len(operands) - 1:,} scores"
    if len(operands) > 3:
        return f"{printable(node._op)} of {len(operands):,}"
    if node._rule in _INFIX:
        a, b = (grouped(names[v]) if isinstance(v, Value) else factor(v, digits) for v in operands)
        return f"{a} {_INFIX[node._rule]} {b}"
    if not node._rule and node._op in ("+", "*") and len(operands) == 2:  # made by hand
        return f" {node._op.replace('*', '×')} ".join(grouped(names[v]) for v in node.parents)
    if not node._rule and re.fullmatch(r"\*\*[-\d.]+", node._op) and len(operands) == 1:
        return f"{grouped(names[node.parents[0]])} ** {printable(node._op[2:])}"
    shown = [names[v] if isinstance(v, Value) else number(v, digits) for v in operands]
    if node._rule is rules.squared_error:
        return f"½({shown[0]} − {grouped(shown[1])})²"
    return f"{printable(node._op or 'op')}({', '.join(shown)})"


def _letter(vector: Sequence[Value | float], names: Mapping[Value, str], default: str) -> str:
    """The h of (h₁, h₂, h₃)."""
    first = vector[0] if vector else None
    return names[first][0].lower() if isinstance(first, Value) and first.label else default
