"""A gradient as a sum over paths, each a product of local derivatives."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from .. import rules
from ..autodiff.gradients import flow_along, grad
from ..engine import Value, topological_order
from ..foreign.mirror import Mirror, with_slopes
from ..support import latex
from ..support.errors import size
from ..support.latex import Formula, Latex
from ..support.text import Printed, Sentence, digits_of_sum, factor, listing, number
from .departures import departures
from .names import Names
from .notation import expression, grouped

_MOST_FACTORS = 9
T = TypeVar("T")


class Path(NamedTuple):
    nodes: tuple[Value, ...]  # from the root to the Value in question
    factors: tuple[float, ...]  # the local derivative of each node by the next
    product: float


@dataclass(frozen=True, eq=False, repr=False)
class Chain(Printed):
    paths: list[Path]  # the largest, largest first
    count: int  # of all paths
    remainder: float  # the sum of those that are not in `paths`
    total: float  # the gradient
    _root: Value
    _wrt: Value
    _names: Names
    _between: set[Value]
    _dissent: str = ""

    @property
    def reason(self) -> str:
        """Why the gradient is 0, or "" if it is not."""
        return Sentence(self._reason())

    def _reason(self) -> str:
        root, wrt = self._names[self._root], self._names[self._wrt]
        if not self.paths:
            return f"There is no path from {root} to {wrt}: {root} was not computed from it."
        largest = self.paths[0]
        if 0 in largest.factors:
            zeros = dict.fromkeys(self._zero_factor(path) for path in self.paths)
            which = "The path has" if self.count == 1 else "Every path has"
            return f"{which} a zero factor: {'; '.join(zeros)}."
        if largest.product == self.total == 0:
            return "No factor is 0, but their product is too small for a float: it has vanished."
        if abs(self.total) <= 1e-15 * abs(largest.product) < math.inf:
            return f"The paths cancel{'' if self.total == 0 else ', up to rounding'}."
        return ""

    def _zero_factor(self, path: Path) -> str:
        i = path.factors.index(0)
        node, parent = path.nodes[i : i + 2]
        relevant = list(dict.fromkeys(node.parents))
        if node._rule in (rules.dot, rules.mul):  # the slope is the value of the other factor
            half = len(node._operands) // 2
            partner = node._operands[(node._operands.index(parent) + half) % (2 * half)]
            relevant = [partner] if isinstance(partner, Value) else []
        at = listing((f"{self._names[v]} = {number(v.data)}" for v in relevant), 4)
        where = f"at {at}" if at else "and the number it is multiplied by is 0"
        how = f"{self._names[node]} = {expression(node, self._names)}"
        return f"{self._partial(node, parent)} = 0, as {how} {where}"

    def _partial(self, a: Value, b: Value) -> str:
        return f"∂{grouped(self._names[a])}/∂{grouped(self._names[b])}"

    def _sum(self) -> tuple[list[float], int, int]:
        """Its terms, and the digits that they and the total need to be seen to add up."""
        terms = [path.product for path in self.paths]
        terms += [self.remainder] * (self.count > len(self.paths))
        return terms, *digits_of_sum([[term] for term in terms])

    def _equations(self) -> list[list[str]]:
        """The derivation as lines, each a list of things that are equal."""
        (terms, digits, shown), lines = self._sum(), []
        for path in self.paths:
            symbols = " · ".join(_ends(self._partial, str, path.nodes[:-1], path.nodes[1:]))
            figures = " × ".join(_ends(lambda x: factor(x, digits), str, path.factors))
            product = number(path.product, digits)
            lines.append([symbols, *[figures] * (len(path.factors) > 1), product])
        gradient = self._partial(self._root, self._wrt)
        if self.count <= 1:
            return [list(dict.fromkeys([gradient, *filter(None, lines[0] if lines else ["0"])]))]
        parts = " + ".join(factor(term, digits) for term in terms)
        return [[gradient, parts, number(self.total, shown)], *lines]

    def _remarks(self) -> list[str]:
        lines = []
        if self.count > len(self.paths):
            lines.append(
                f"These are the {len(self.paths)} largest of {many(self.count)} paths. "
                f"The others add up to {number(self.remainder, self._sum()[1])}."
            )
        half = _MOST_FACTORS // 2 + 1
        visible = (v for p in self.paths for v in (*p.nodes[:half], *p.nodes[-half:]))
        unlabelled = [v for v in dict.fromkeys(visible) if not self._names.is_given(v)]
        if unlabelled:
            how = (
                f"{self._names[v]} = {expression(v, self._names) or number(v.data)}"
                for v in unlabelled
            )
            lines.append(f"Here {listing(how, 12)}.")
        return [*lines, *filter(None, [self._reason(), self._dissent])]

    def _summary(self) -> str:
        """One line, for a picture."""
        sides = self._equations()[0]
        paths = "1 path" if self.count == 1 else f"{many(self.count)} paths"
        if self.count > len(self.paths):
            paths += f": the {len(self.paths)} largest, then all the others"
        return f"{' = '.join(sides[:1] + sides[1:][-2:])}   ({paths})"

    def _text(self) -> str:
        first, *paths = (" = ".join(sides) for sides in self._equations())
        if paths:
            first += f", a sum over {many(self.count)} paths:"
        return "\n".join([first, *(f"  {line}" for line in paths), *self._remarks()])

    def latex(self) -> Latex:
        """The paths and their sum, for the body of a document that loads amsmath."""
        (terms, digits, shown), lines = self._sum(), []

        def partial(*nodes: Value) -> Formula:
            return latex.partial(*(latex.words(grouped(self._names[v])) for v in nodes))

        def figure(x: float) -> Formula:
            return latex.as_factor(latex.figure(x, digits))

        for path in self.paths:
            symbols = _ends(partial, latex.words, path.nodes[:-1], path.nodes[1:])
            if len(symbols) == 1 < self.count:  # or it would read as the whole gradient
                symbols[0] += Formula(r"\bigg|_{\text{direct}}", 2.5)
            figures = _ends(figure, latex.words, path.factors) * (len(path.factors) > 1)
            sides = latex.joined(latex.DOT, symbols), latex.joined(latex.TIMES, figures)
            lines.append([*filter(None, sides), [latex.figure(path.product, digits)]])
        gradient, total = [partial(self._root, self._wrt)], [latex.figure(self.total, shown)]
        if self.count > 1:
            blocks = [
                latex.equation(Formula(), [latex.words(f"path {k}:  "), *first], *others)
                for k, (first, *others) in enumerate(lines, 1)
            ]
            parts = latex.joined(latex.PLUS, map(figure, terms))
            told = latex.sentences(f"This is a sum over {many(self.count)} paths:")
            blocks.insert(0, latex.equation(Formula(), gradient, parts, total) + told)
        else:
            rest = lines[0] if lines and len(lines[0]) > 2 else [total]
            blocks = [latex.equation(Formula(), gradient, *rest)]
        blocks[-1] += latex.sentences(*self._remarks())
        # Three equations are sure to fit on a page.
        pages = (sum(blocks[k : k + 3], []) for k in range(0, len(blocks), 3))
        return Latex("\n".join(map(latex.display, pages)))

    def _repr_latex_(self) -> str:
        return self.latex()._repr_latex_()


def chain_rule(root: Any, wrt: Any, *, max_paths: int = 5, **names: str) -> Chain:
    """Spell out ∂root/∂wrt. No `.grad` is changed, and `backward()` need not have run."""
    mirror = Mirror(**names)
    order = with_slopes(topological_order(mirror.graph(root)))
    image = mirror.image(wrt)
    chain = chain_in(order, image, size(max_paths, "max_paths"), mirror)
    return replace(chain, _dissent=_dissent(chain, order, is_mirrored=order[-1] is not root))


def _dissent(chain: Chain, order: Sequence[Value], is_mirrored: bool) -> str:
    """What a backward pass that is not ours gives, if that differs, and where it departs."""
    found = (words for node, words in departures(order, chain._names) if node in chain._between)
    where = next(found, "")
    if is_mirrored and chain._root.grad:
        source, theirs = ".grad holds", chain._wrt.grad
    elif where and not is_mirrored:
        source, theirs = "backward() gives", float(grad(chain._root, chain._wrt))
    else:
        return where
    scale = sum(abs(path.product) for path in chain.paths)
    if math.isclose(theirs, chain.total, rel_tol=1e-6, abs_tol=1e-6 * scale):
        return ""
    return f"But {source} {number(theirs)}. {where}".strip()


def chain_in(order: Sequence[Value], wrt: Value, most: int, mirror: Mirror) -> Chain:
    """The chain from the last node of a topological order.

    There can be exponentially many paths, but the largest into a node extend the largest into its
    children. So one backward sweep that keeps the `most` largest per node, and sums the rest,
    finds them.
    """
    if not isinstance(wrt, Value):
        raise TypeError(f"wrt must be one Value, such as a weight, but is {type(wrt).__name__}")
    root, between = order[-1], _nodes_between(order, wrt)
    names = Names(order if between else [*order, wrt], mirror)

    # A partial path is (zero factors, −log of the other factors, product, linked list of steps).
    # Ranking by the logarithm keeps paths apart whose products underflow.
    partials: dict[Value, list[Any]] = {root: [(0, 0.0, 1.0, None)]}
    # How many paths reach a node, the sum of those that were dropped, and the sum of all.
    sums = {root: (1, 0.0, 1.0)}
    paths, n, rest, total = [], 0, 0.0, 0.0
    for node in filter(between.__contains__, reversed(order)):
        ranked = sorted(partials.pop(node), key=lambda partial: partial[:2])
        n, rest, total = sums.pop(node)
        rest += sum(partial[2] for partial in ranked[most:])
        if node is wrt:
            paths = [_path(root, product, steps) for _, _, product, steps in ranked[:most]]
            break
        for parent, local in zip(node.parents, node.local_grads):
            if parent in between:
                zero, cost = local == 0, -math.log(abs(local) or 1)
                partials.setdefault(parent, []).extend(
                    (zeros + zero, costs + cost, flow_along(product, local), (parent, local, steps))
                    for zeros, costs, product, steps in ranked[:most]
                )
                a, b, c = sums.get(parent, (0, 0.0, 0.0))
                sums[parent] = a + n, b + flow_along(rest, local), c + flow_along(total, local)
    return Chain(paths, n, rest, total, root, wrt, names, between)


def _nodes_between(order: Sequence[Value], wrt: Value) -> set[Value]:
    """The nodes on some path from the root to `wrt`, both included."""
    found: set[Value] = set()
    for node in order:
        if node is wrt or not found.isdisjoint(node.parents):
            found.add(node)
    return found


def many(n: int) -> str:
    """A count that may have more digits than anyone would read, or than `str` allows."""
    if n < 10**15:
        return f"{n:,}"
    exponent = math.floor(math.log10(n))
    return f"about {10 ** (math.log10(n) - exponent):.2f}e{exponent}"


def _path(root: Value, product: float, steps: Any) -> Path:
    nodes, factors = [], []
    while steps:
        node, local, steps = steps
        nodes.append(node)
        factors.append(local)
    return Path((root, *reversed(nodes)), tuple(reversed(factors)), product)


def _ends(write: Callable[..., T], gap: Callable[[str], T], *columns: Sequence[Any]) -> list[T]:
    """`map(write, *columns)`, the factors of a product. Of a long one, only the two ends."""
    n, half = len(columns[0]), _MOST_FACTORS // 2
    if n <= _MOST_FACTORS:
        return [*map(write, *columns)]
    first, last = zip(*((column[:half], column[-half:]) for column in columns))
    return [*map(write, *first), gap(f"[{n - 2 * half:,}…]"), *map(write, *last)]
