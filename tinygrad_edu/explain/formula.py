"""The formula of a box, such as tanh(w·h₁ + b), read from one of its units."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping

from .. import rules
from ..support.text import listing, number, printable
from .boxes import Box, Boxes, grouped
from .graph import CHOICE, DOT, PRODUCT, SUM, Kind, Operand
from .notation import is_built_in
from .units import Unit

_MOST_TERMS = 3
_POWERS = str.maketrans("−0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_FUNCTIONS: dict[str, Callable[[float], float]] = {
    "ReLU": lambda x: max(x, 0), "tanh": math.tanh, "sigmoid": lambda x: rules.sigmoid(x)[0],
    "exp": math.exp, "log": math.log,
    "2": lambda x: x * x, "−1": lambda x: 1 / x, "−0.5": lambda x: 1 / math.sqrt(x),  # powers
}  # fmt: skip
Place = tuple[str, int]  # an op, and the number of brackets around it


class Formula:
    """A number that differs between units, or between many terms, is y if a target, else c."""

    def __init__(self, boxes: Boxes, box: Box, names: Mapping[Box, str]) -> None:
        self.boxes, self.graph, self.units, self.names = boxes, boxes.graph, boxes.units, names
        alike = grouped(box.units, lambda u: frozenset(boxes.of[s.z] for s in u.sources))
        usual = max(alike.values(), key=len)
        self.unit = max(usual, key=lambda u: len(self.graph.parents[u.z]) + len(u.nodes))
        self.box = box
        root = boxes.all[-1]
        is_loss = self.unit.depth > 0 and (box is root or box in root.sent)
        self.has_targets = is_loss and names[root] != "y"
        own = self._numbers(self.unit)
        others = (self._numbers(unit) for unit in box.units)
        sets = {place: {*numbers} for place, numbers in own.items()}
        self.varying = {p for other in others for p in own if {*other[p]} != sets[p]}
        self.varying |= {p for p in own if len(own[p]) > _MOST_TERMS and len(sets[p]) > 1}

    def whole(self) -> str:
        if not self.unit.is_activated:
            return self._op(self.unit.nodes[-1])
        activation = self.activation()
        name = activation.removesuffix("(z)") if re.fullmatch(r"\w+\(z\)", activation) else "g"
        return f"{name}({self._op(self.unit.z)})"

    def activation(self) -> str:
        return self._op(self.unit.nodes[-1])

    def _place(self, n: int) -> Place:
        return self.graph.order[n]._op, self.units.nesting[n]

    def _numbers(self, unit: Unit) -> dict[Place, list[float]]:
        graph, found = self.graph, defaultdict[Place, list[float]](list)
        for n in unit.nodes:
            if not self.units.weighted[n] and graph.number(n) is None:
                numbers = map(graph.number, graph.operands(n))
                found[self._place(n)] += [x for x in numbers if x is not None]
        return found

    def _is_inside(self, n: int, *kinds: Kind) -> bool:
        return self.units.of[n] is self.unit and self.graph.kinds[n] in kinds

    def _operand(self, v: Operand, reader: int) -> str:
        if isinstance(v, int) and self.units.of[v] is not self.unit:
            box = self.boxes.of[v]
            return "w" if box.kind == "weights" and len(box.nodes) > 1 else self.names[box]
        if (x := self.graph.number(v)) is not None:
            letter = "y" if self.has_targets and self.graph.kinds[reader] is not PRODUCT else "c"
            if letter == "y" and isinstance(v, int) and self.graph.parents[v]:  # y × −1
                letter = "−y"
            return letter if math.isnan(x) or self._place(reader) in self.varying else number(x)
        return "z" if v == self.unit.z else self._op(int(v))

    def _op(self, n: int) -> str:
        kind = self.graph.kinds[n]
        if kind is SUM or kind is DOT or self.units.weighted[n]:
            return self._sum(n)
        return self._product(n) if kind is PRODUCT else self._function(n)

    def _sum(self, n: int) -> str:
        terms = Counter(self._terms(n))
        is_plus_y = len(terms) == 2 and (1, "y") in terms and all(sign > 0 for sign, _ in terms)
        if is_plus_y and hasattr(self.graph.order[n], "their_step"):
            terms[1, "c"] = terms.pop((1, "y"))  # a learner's f + (−y) cannot be told from f + y
        if len(terms) > _MOST_TERMS + 1:
            return f"sum of {sum(terms.values()):,}"
        letters, parts = iter("wuvr"), []
        for (sign, term), times in sorted(terms.items(), key=lambda item: _in_order(*item[0])):
            if term.startswith("w·"):
                term = next(letters) + term[1:]
            elif times > 1:
                term = f"Σ {term}"
            parts.append(f"{'−' if sign < 0 else '+'} {term}")
        return re.sub(r"^− ", "−", " ".join(parts).removeprefix("+ ")) or "0"

    def _terms(self, total: int) -> Iterator[tuple[int, str]]:
        """Each with its sign."""
        graph, stack = self.graph, [(1, total)]
        while stack:
            sign, n = stack.pop()
            if graph.kinds[n] is SUM:
                added = [*zip(graph.signs(n), graph.operands(n))]
            else:
                yield from ((sign, self._pair(a, b, n)) for a, b in graph.factors(n))
                added = [(1, graph.operands(n)[-1])] * (graph.kinds[n] is DOT)
            for own_sign, v in added:
                if isinstance(v, int) and self._goes_on(v):
                    stack.append((sign * own_sign, v))
                elif (term := self._term(v, n)) != "0":
                    yield sign * own_sign * (-1 if term[0] == "−" else 1), term.removeprefix("−")

    def _goes_on(self, n: int) -> bool:
        is_weighted = self._is_inside(n, PRODUCT) and self.units.weighted[n]
        return n != self.unit.z and (is_weighted or self._is_inside(n, SUM, DOT))

    def _term(self, v: Operand, total: int) -> str:
        is_bias = self.units.weighted[total] and isinstance(v, int) and v in self.units.weights
        return "b" if is_bias else self._operand(v, total)

    def _pair(self, a: Operand, b: Operand, n: int) -> str:
        for w, x in (a, b), (b, a):
            if self.units.weighted[n] and isinstance(w, int) and w in self.units.weights:
                return f"w·{_bracketed(self._operand(x, n)) if isinstance(x, int) else 'x'}"
        first, second = self._operand(a, n), self._operand(b, n)
        if a is b:
            return _power(first, "2")
        if "−1" in (first, second):
            return f"−{_bracketed(second if first == '−1' else first)}"
        factors = sorted(map(_bracketed, (first, second)), key=lambda f: (not _is_number(f), f))
        return " × ".join(factors)

    def _product(self, n: int) -> str:
        a, b = self.graph.operands(n)[:2]
        if self.graph.order[n]._rule is not rules.div:
            return self._pair(a, b, n)
        return f"{_bracketed(self._operand(a, n))} / {_bracketed(self._operand(b, n), '×/Σ')}"

    def _measured_form(self, n: int) -> str:
        """For an op whose name tells little, the one function that fits all its uses."""
        graph, place = self.graph, self._place(n)
        if place[0].isalpha() and not place[0].lower().startswith("pow"):
            return ""
        uses = [m for m in self.box.nodes if self._place(m) == place and len(graph.parents[m]) == 1]
        pairs = [(graph.data[graph.parents[m][0]], graph.data[m]) for m in uses]
        fitting = [form for form, f in _FUNCTIONS.items() if all(_gives(f, *p) for p in pairs)]
        return fitting[0] if len(fitting) == 1 else ""

    def _function(self, n: int) -> str:
        node, operands = self.graph.order[n], self.graph.operands(n)
        if node._rule in (rules.softmax, rules.cross_entropy):  # the last operand is a class
            operands = operands[:-1]
        if self.graph.kinds[n] is CHOICE:
            choices = (m for m in self.unit.nodes if self.graph.kinds[m] is CHOICE)
            among = (v for m in choices for v in self.graph.operands(m))
            operands = [v for v in among if not (isinstance(v, int) and self._is_inside(v, CHOICE))]
        terms = [*dict.fromkeys(self._operand(v, n) for v in operands)]
        if node._rule is rules.squared_error:
            return f"½({terms[0]} − {_bracketed(terms[-1])})²"
        if node._rule is rules.power:
            return _power(terms[0], terms[-1])
        if len(operands) == 1 and not is_built_in(node) and (form := self._measured_form(n)):
            return _power(terms[0], form) if _is_number(form) else f"{form}({terms[0]})"
        if self.graph.kinds[n] is CHOICE and len(terms) == 1:
            terms = [f"{len(operands)} of {terms[0]}"]
        return f"{printable(node._op or 'op', 20)}({listing(terms, _MOST_TERMS + 1)})"


def _gives(function: Callable[[float], float], x: float, y: float) -> bool:
    try:
        return math.isclose(function(x), y, abs_tol=1e-12)
    except (ArithmeticError, ValueError):
        return False


def _is_number(term: str) -> bool:
    return bool(re.fullmatch(r"\(?−?([\d.e−]+|y|c)\)?", term))


def _in_order(sign: int, term: str) -> tuple[object, ...]:
    """An engine that keeps its parents in a set has lost the order in which they were written."""
    return term != "w·x", not term.startswith("w·"), sign < 0, _is_number(term), term == "b", term


def _power(base: str, exponent: str) -> str:
    base = _bracketed(base, "×/Σ")
    if exponent in ("0.5", "−0.5"):
        return f"{'1 / ' * (exponent != '0.5')}√{base}"
    is_whole = re.fullmatch("−?[0-9]+", exponent)
    return base + (exponent.translate(_POWERS) if is_whole else f" ** {_bracketed(exponent)}")


def _bracketed(term: str, signs: str = "") -> str:
    """In brackets if it is a sum, or has one of these signs, outside all brackets of its own."""
    outer = term
    while (shorter := re.sub(r"\([^()]*\)|e−", "", outer)) != outer:
        outer = shorter
    return f"({term})" if re.search(f"[+−·*{signs}]|sum of", outer) else term
