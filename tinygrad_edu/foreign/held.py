"""The nodes that any object holds, on any engine, each with the way to it."""

import inspect
import random
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..support.errors import REAL
from ..support.text import printable
from .roles import Roles

Path = tuple[str | int, ...]  # attributes and indices, as in ("layers", 0, "b")
_DEAD_ENDS = (*REAL, str, type(None), type, ModuleType, FunctionType, MethodType)


def name_of(path: Path) -> str:
    steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
    name = re.sub(r"\._(modules|parameters)\b", "", "".join(steps))  # PyTorch's own drawers
    return printable(re.sub(r"\.(\d+)\b", r"[\1]", name).removeprefix("."), 80)


def pattern(path: Path) -> Path:
    """What the paths of like things have in common, such as those of all the biases."""
    return tuple(0 if isinstance(key, int) else key for key in path)


class Held:
    """All that can be reached from `root`, in the order of assignment, up to `most` nodes."""

    def __init__(self, root: Any, roles: Roles, most: float = float("inf")) -> None:
        self.nodes: list[Any] = []
        self.holders: list[Any] = []  # objects, lists and dicts
        self.paths: dict[int, list[Path]] = {}  # by id, as a node may compare by value
        are_nodes: dict[type, bool] = {}
        stack: list[tuple[Path, Any]] = [((), root)]
        while stack and len(self.nodes) <= most:
            path, thing = stack.pop()
            paths = self.paths.setdefault(id(thing), [])
            paths.append(path)
            if len(paths) > 1:
                continue
            if (kind := type(thing)) not in are_nodes:
                are_nodes[kind] = _is_node(thing, roles)
            if are_nodes[kind]:
                self.nodes.append(thing)
            else:
                self.holders.append(thing)
                inner = [(k, item) for k, item in _items(thing) if not isinstance(item, _DEAD_ENDS)]
                stack += (((*path, key), item) for key, item in reversed(inner))

    @contextmanager
    def restoring(self) -> Iterator[None]:
        """Undo whatever the block assigns, appends, or draws from a generator."""
        boxes = [_attributes(holder) for holder in self.holders] + self.holders
        kinds = {type(holder) for holder in self.holders}
        homes = (getattr(kind.__init__, "__globals__", {}) for kind in kinds)
        with ExitStack() as stack:
            for thing in boxes:
                _keep_contents(thing, stack)
            for thing in [*self.holders, *(x for home in homes for x in home.values())]:
                _keep_random_state(thing, stack)
            yield


def _keep_contents(box: Any, stack: ExitStack) -> None:
    if isinstance(box, list):
        stack.callback(box.__setitem__, slice(None), box.copy())
    elif isinstance(box, dict):
        stack.callback(box.update, box.copy())
        stack.callback(box.clear)
    elif isinstance(box, np.ndarray) and box.flags.writeable:
        stack.callback(np.copyto, box, box.copy())


def _keep_random_state(thing: Any, stack: ExitStack) -> None:
    if type(thing) is np.random.Generator:
        stack.callback(setattr, thing.bit_generator, "state", thing.bit_generator.state)
    elif type(thing) is np.random.RandomState:
        stack.callback(thing.set_state, thing.get_state())
    elif type(thing) is random.Random:
        stack.callback(thing.setstate, thing.getstate())


def _is_node(thing: Any, roles: Roles) -> bool:
    """A layer may have a .value and a .grad too, but it is called."""
    computes = any(hasattr(type(thing), name) for name in ("__mul__", "__add__"))
    spelled_out = any(hasattr(type(thing), name) for name in ("mul", "backward"))
    is_layer = callable(thing) or hasattr(type(thing), "forward")
    if not (computes or (spelled_out and not is_layer)) or isinstance(thing, np.ndarray):
        return False
    has_graph = roles.find(thing, "grad") or roles.find(thing, "parents")
    return bool(has_graph and roles.find(thing, "data"))


def _attributes(thing: Any) -> Any:
    return vars(thing) if type(thing).__dictoffset__ else {}


def _items(thing: Any) -> list[tuple[Any, Any]]:
    if isinstance(thing, Mapping):
        return [(key if isinstance(key, int) else str(key), item) for key, item in thing.items()]
    if isinstance(thing, np.ndarray):
        return list(enumerate(thing)) if thing.dtype == object and thing.ndim else []
    if isinstance(thing, list | tuple | set):
        return list(enumerate(thing))
    if isinstance(thing, MethodType):
        return _items(thing.__self__)
    if isinstance(thing, FunctionType):  # a model that is a function holds what it names
        named = inspect.getclosurevars(thing)
        return [*named.nonlocals.items(), *named.globals.items()]
    of_class = {k: v for k, v in vars(type(thing)).items() if isinstance(v, list)}
    slots = {k: getattr(thing, k, None) for k in getattr(type(thing), "__slots__", ())}
    return list((of_class | slots | _attributes(thing)).items())
