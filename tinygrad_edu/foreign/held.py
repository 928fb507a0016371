"""The nodes that any object holds, on any engine, and their numbers as one flat array."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..support.arrays import Array
from ..support.errors import REAL
from ..support.text import printable
from .dialect import Foreign

Path = tuple[str | int, ...]  # attributes and indices, as in ("layers", 0, "b")
_DEAD_ENDS = (*REAL, str, type(None), type, ModuleType, FunctionType, MethodType)


def is_torch(thing: Any) -> bool:
    torch = sys.modules.get("torch")  # it is never imported here
    return torch is not None and isinstance(thing, torch.Tensor | torch.nn.Module)


def name_of(path: Path) -> str:
    steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
    name = re.sub(r"\._(modules|parameters)\b", "", "".join(steps))  # PyTorch's own drawers
    return printable(re.sub(r"\.(\d+)\b", r"[\1]", name).removeprefix("."), 80)


def pattern(path: Path) -> Path:
    """What the paths of like things have in common, such as those of all the biases."""
    return tuple(0 if isinstance(key, int) else key for key in path)


class Held:
    """All that can be reached from `root`, in the order in which it was assigned."""

    def __init__(self, root: Any, foreign: Foreign) -> None:
        self.nodes: list[Any] = []
        self.holders: list[Any] = []  # objects, lists and dicts
        self.paths: dict[int, list[Path]] = {}  # by id, as a node may compare by value
        are_nodes: dict[type, bool] = {}
        stack: list[tuple[Path, Any]] = [((), root)]
        while stack:
            path, thing = stack.pop()
            paths = self.paths.setdefault(id(thing), [])
            paths.append(path)
            if len(paths) > 1:
                continue
            if (kind := type(thing)) not in are_nodes:
                computes = hasattr(kind, "__mul__") or hasattr(kind, "__add__")
                are_nodes[kind] = computes and all(foreign.find(thing, r) for r in ("data", "grad"))
            if are_nodes[kind]:
                self.nodes.append(thing)
            else:
                self.holders.append(thing)
                inner = [(k, item) for k, item in _items(thing) if not isinstance(item, _DEAD_ENDS)]
                stack += (((*path, key), item) for key, item in reversed(inner))

    @contextmanager
    def restoring(self) -> Iterator[None]:
        """Undo whatever the block assigns or appends."""
        boxes = [getattr(h, "__dict__", None) for h in self.holders] + self.holders
        saved: list[Any] = [(box, box.copy()) for box in boxes if isinstance(box, list | dict)]
        try:
            yield
        finally:
            for box, old in saved:
                box.clear()
                box.extend(old) if isinstance(box, list) else box.update(old)


def _items(thing: Any) -> list[tuple[Any, Any]]:
    if isinstance(thing, Mapping):
        return [(key if isinstance(key, int) else str(key), item) for key, item in thing.items()]
    if isinstance(thing, np.ndarray):
        return list(enumerate(thing)) if thing.dtype == object and thing.ndim else []
    if isinstance(thing, list | tuple | set):
        return list(enumerate(thing))
    of_class = {k: v for k, v in vars(type(thing)).items() if isinstance(v, list)}
    slots = {k: getattr(thing, k, None) for k in getattr(thing, "__slots__", ())}
    return list((of_class | slots | getattr(thing, "__dict__", {})).items())


def numbers_in(thing: Any, foreign: Foreign) -> Array:
    """A copy of the numbers in a node, a tensor or a number, or in lists of them."""
    if is_torch(thing):
        return np.array(thing.detach().to_dense().double().numpy(force=True))
    if isinstance(thing, (np.ndarray, *REAL)) and np.asarray(thing).dtype != object:
        return np.array(thing, float)
    if isinstance(thing, list | tuple | np.ndarray):
        return np.array([numbers_in(item, foreign) for item in thing])
    return numbers_in(getattr(thing, foreign.name(thing, "data")), foreign)


def refilled(thing: Any, numbers: Array, foreign: Foreign) -> Any:
    """The reverse of `numbers_in`. Integers become floats only where they must."""
    if is_torch(thing):
        return thing.new_tensor(numbers)
    if isinstance(thing, list | tuple) or getattr(thing, "dtype", None) == "O":
        items = [refilled(old, new, foreign) for old, new in zip(thing, numbers, strict=True)]
        return np.array(items) if isinstance(thing, np.ndarray) else type(thing)(items)
    if foreign.is_node(thing):
        node, name = deepcopy(thing), foreign.name(thing, "data")
        if not np.array_equal(numbers, numbers_in(node, foreign)):
            setattr(node, name, refilled(getattr(node, name), numbers, foreign))
        return node
    cast = numbers.astype(np.asarray(thing).dtype)
    cast = cast if cast.dtype.kind == "f" or (cast == numbers).all() else numbers
    return cast if isinstance(thing, np.ndarray) else cast.item()


def engine_of(node: Any, foreign: Foreign) -> Any:
    """The class that makes a node of given numbers. A subclass, such as Parameter, may not."""
    for kind in () if is_torch(node) else type(node).__mro__:
        with suppress(Exception):
            probe = 1.5 if isinstance(foreign.held(node, "data"), REAL) else np.array([1.5])
            if numbers_in(kind(probe), foreign).item() == 1.5:
                return kind
    return type(node)


class Weights:
    """Nodes, each of one number or of an array. Entry i of a flat array is in `owner[i]`."""

    def __init__(self, nodes: Sequence[Any], paths: Sequence[Path], foreign: Foreign) -> None:
        self.nodes, self.paths, self.foreign = nodes, paths, foreign
        self.attribute = {role: foreign.name(nodes[0], role) for role in ("data", "grad")}
        self._data = [getattr(node, self.attribute["data"]) for node in nodes]
        self._grads = [getattr(node, self.attribute["grad"]) for node in nodes]
        self.shapes = [() if type(data) is float else tuple(np.shape(data)) for data in self._data]
        self.are_scalars = all(isinstance(data, REAL) for data in self._data)
        sizes = [int(np.prod(shape)) if shape else 1 for shape in self.shapes]
        self.starts = np.cumsum([0, *sizes])
        self.owner = np.repeat(np.arange(len(nodes)), sizes)

    def __len__(self) -> int:
        return len(self.owner)

    def name(self, entry: int) -> str:
        k = self.owner[entry]
        index = np.unravel_index(entry - self.starts[k], self.shapes[k]) if self.shapes[k] else ()
        return name_of((*self.paths[k], *map(int, index)))

    def read(self, role: str) -> Array:
        """All the data, or all the gradients. A gradient of None is 0."""
        held = [getattr(node, self.attribute[role]) for node in self.nodes]
        if self.are_scalars and all(type(number) in (float, int) for number in held):
            return np.array(held, float)
        flat = np.zeros(len(self))
        for item, start, end in zip(held, self.starts, self.starts[1:]):
            if item is not None:
                flat[start:end] = numbers_in(item, self.foreign).ravel()
        return flat

    def write(self, role: str, flat: Array) -> None:
        """Assign new numbers. The arrays that the nodes held are not written into."""
        if self.are_scalars:
            new = flat.tolist()
        else:
            parts = map(np.reshape, np.split(flat.copy(), self.starts[1:-1]), self.shapes)
            new = [_like(old, part) for old, part in zip(self._data, parts)]
        for node, grad, numbers in zip(self.nodes, self._grads, new):
            is_node = role == "grad" and isinstance(node, type(grad))
            wrap = is_node and not is_torch(node)  # some engines keep a gradient in a node
            setattr(node, self.attribute[role], type(grad)(numbers) if wrap else numbers)


def _like(old: Any, new: Array) -> Any:
    if is_torch(old):
        return old.new_tensor(new)
    return new if isinstance(old, np.ndarray) else new.tolist()
