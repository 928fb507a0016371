"""The names that nodes, units and losses go by in every report and picture."""

import re
from collections.abc import Mapping, Sequence

from .. import rules
from ..engine import Value
from ..support.symbols import Symbol, notation, shown, symbol
from ..support.text import factor, number, printable, subscript

_INFIX = {rules.add: "+", rules.sub: "−", rules.mul: "×", rules.div: "/", rules.power: "**"}


def input_name(i: int) -> str:
    return f"x{subscript(i + 1)}"


def layer_name(letter: str, layer: int, n_layers: int) -> str:
    """The z, h or δ of a whole layer, which counts from 0. The last layer's h is f."""
    if layer == n_layers - 1:
        return "f" if letter == "h" else symbol(letter, n_layers, "last")
    return symbol(letter, layer + 1, "only" if n_layers == 2 else "layer")


def unit_name(letter: str, layer: int, unit: int, n_layers: int, width: int) -> str:
    """h₂ for unit 2 of the only hidden layer; with more layers h₁[2], as in b₁[2]."""
    index = f"[{unit + 1}]"
    if layer == n_layers - 1 and letter == "h":
        return output_name("f", unit, width)
    if layer == n_layers - 1:
        return symbol(letter, n_layers, "last").between("", index * (width > 1))
    if n_layers == 2:
        return symbol(letter, 1, "unit of only", unit + 1)
    return symbol(letter, layer + 1).between("", index)


def output_name(letter: str, unit: int, n_outputs: int) -> str:
    return letter if n_outputs == 1 else f"{letter}{subscript(unit + 1)}"


def grouped(name: str) -> str:
    """A name as part of a formula: in brackets if it is a formula itself, such as "a+b"."""
    return f"({name})" if re.search(r"[-−+*×·/^ ]", name) else name


def is_built_in(node: Value) -> bool:
    return getattr(node._rule, "__module__", None) == rules.__name__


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
    if node._op in ("+", "*") and len(node.parents) == 2:  # made by hand
        return f" {node._op.replace('*', '×')} ".join(grouped(names[v]) for v in node.parents)
    if re.fullmatch(r"\*\*[-\d.]+", node._op) and len(operands) == 1:
        return f"{grouped(names[node.parents[0]])} ** {printable(node._op[2:])}"
    terms = [names[v] if isinstance(v, Value) else number(v, digits) for v in operands]
    if node._rule is rules.squared_error:
        return f"½({terms[0]} − {grouped(terms[1])})²"
    return f"{printable(node._op or 'op')}({', '.join(terms)})"


def _letter(vector: Sequence[Value | float], names: Mapping[Value, str], default: str) -> str:
    """The h of (h₁, h₂, h₃), and the a of (head.a[1], head.a[2])."""
    first = vector[0] if vector else None
    if not isinstance(first, Value) or not first.label:
        return default
    if isinstance(first.label, Symbol) and notation() == "superscript":
        return shown(first.label).rpartition(".")[2][0].lower()
    return names[first][0].lower()
