"""What the user's own code calls the Values of a graph: `c`, `ys[2]` or `net.layers[0].b`."""

import inspect
import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ..engine import Value
from ..foreign.mirror import Mirror
from ..support.symbols import Symbol, notation, shown
from ..support.text import distinct, printable, subscript

Path = tuple[str, ...]  # as in ("net", ".layers", "[0]")

_OURS = __name__.partition(".")[0], "contextlib"  # whose decorators stand between us and the caller
_MOST_ITEMS = 30_000  # that are looked at in one variable, besides a few for each Value
_DEEPEST = 8
_DEAD_ENDS = (int, float, str, np.generic, type, ModuleType, FunctionType)


class Names(dict[Value, str]):
    """Each node's label, or else the shortest path to it, or else v₁, v₂, … by its place."""

    def __init__(self, order: Sequence[Value], mirror: Mirror | None = None) -> None:
        """The mirror knows the nodes as the caller holds them. Without it no path is sought."""
        self._places = dict(zip(order, range(1, len(order) + 1)))
        self._labels = {node: node.label for node in order if node.label}
        self._paths = (
            _paths_to(dict(zip(map(id, mirror.originals(order)), order))) if mirror else {}
        )
        self._written: dict[str, dict[Value, str]] = {}  # in each notation that was asked for
        self._taken = {*map(str, self._labels.values())}

    def __missing__(self, node: Value) -> str:
        if node in self._labels:
            return self._spelled_labels()[node]
        paths = ("".join(path) for path in self._paths.get(node, ()))
        free = (printable(path) for path in paths if path not in self._taken)
        return next(free, f"v{subscript(self._places[node])}")

    def is_given(self, node: Value) -> bool:
        return node in self._labels or node in self._paths

    def _spelled_labels(self) -> dict[Value, str]:
        if notation() not in self._written:
            names = distinct(printable(shown(label)) for label in self._labels.values())
            self._written[notation()] = dict(zip(self._labels, names))
        return self._written[notation()]

    def home(self, node: Value) -> Path:
        """The path that tells most about where a node belongs, or () if it has none.

        That is the longest: net.layers[0].b, and not params[3]. A label wins over a bare
        variable, and a label that is no more than a place in a matrix loses to a path.
        """
        path = max(self._paths[node], key=len) if node in self._paths else ()
        if node not in self._labels:
            return path
        label = self._labels[node]
        if label == node._op:  # some engines label every node with its op
            return path
        stem, bracket, index = (written := printable(shown(label))).partition("[")
        if len(path) > 1 and not node.parents and (bracket or isinstance(label, Symbol)):
            return path
        return (stem, bracket + index) if stem and bracket else (written,)


def family(path: Path) -> str:
    """What the paths of like things have in common, such as those of all the biases."""
    return re.sub(r"[\d₀-₉]", "", "".join(path))


def _paths_to(nodes: Mapping[int, Value]) -> dict[Value, list[Path]]:
    """The ways from the caller's variables to the things with these ids, shortest first."""
    found: dict[Value, list[Path]] = {}
    queue = deque[tuple[Path, Any]](((name,), thing) for name, thing in _variables().items())
    seen, left = set(), {path[0]: _MOST_ITEMS + 4 * len(nodes) for path, _ in queue}
    while queue:
        path, thing = queue.popleft()
        if id(thing) in nodes:
            found.setdefault(nodes[id(thing)], []).append(path)
        elif len(path) < _DEEPEST and left[path[0]] and (path[0], id(thing)) not in seen:
            seen.add((path[0], id(thing)))
            for step, item in islice(_items(thing), left[path[0]]):
                left[path[0]] -= 1
                if not issubclass(type(item), _DEAD_ENDS):
                    queue.append(((*path, step), item))
    return found


def _variables() -> dict[str, Any]:
    """Those of the nearest caller outside this package, the local ones first."""
    frame = inspect.currentframe()
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _OURS:
        frame = frame.f_back
    variables = {**frame.f_locals, **frame.f_globals, **frame.f_locals} if frame else {}
    # A notebook also keeps what its cells gave, as _, _7 and Out.
    return {k: v for k, v in variables.items() if k.isidentifier() and k[0] != "_" and k != "Out"}


def _items(thing: Any) -> Iterable[tuple[str, Any]]:
    """What a thing holds, each with the step to it. None of its own code is run."""
    kind = type(thing)
    if issubclass(kind, dict):
        return ((f"[{key!r}]", item) for key, item in dict.items(thing) if type(key) in (int, str))
    if kind is np.ndarray:
        return _items(thing.tolist()) if thing.dtype == object else ()
    if issubclass(kind, list | tuple):
        items = [*(list if issubclass(kind, list) else tuple).__iter__(thing)]
        is_data = {*map(type, items[:20])} <= {int, float, str}
        return () if is_data else ((f"[{k}]", item) for k, item in enumerate(items))
    if issubclass(kind, _DEAD_ENDS) or hasattr(kind, "__mul__") or not kind.__dictoffset__:
        return ()  # what can be multiplied is a node of some other graph, or data
    attributes = object.__getattribute__(thing, "__dict__").items()
    return ((f".{k}", v) for k, v in attributes if k[:1] != "_" or type(v) in (list, dict))
