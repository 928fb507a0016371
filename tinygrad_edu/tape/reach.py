"""Everything that a function can reach, found without calling it.

The search starts at the function, and follows its closure, the globals that its code names, the
items of containers, and those attributes that any code found so far names. It reads the user's
code and that of packages written in Python, and trusts a few libraries to compute and no more.
Whatever else it meets, such as a clock, a file or an iterator, is a reason for doubt.
"""

import builtins
import dis
import gc
import random
import sys
from argparse import Namespace
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import PurePath
from types import CellType, CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..engine import Value
from . import places
from .placeholder import LOCK, Unknown
from .places import Place

Found = tuple[str, Any]  # the way to a thing, as the user would write it, and the thing

_OURS = __name__.partition(".")[0]
_TRUSTED = {
    _OURS, "abc", "bisect", "builtins", "cmath", "collections", "contextlib", "copy", "dataclasses",
    "decimal", "enum", "fractions", "functools", "heapq", "itertools", "math", "numbers", "numpy",
    "operator", "re", "statistics", "string", "types", "typing", "warnings",
}  # fmt: skip
_UNTRUSTED_BUILTINS = {"breakpoint", "eval", "exec", "globals", "input", "__import__"}
_REACH_ANY_ATTRIBUTE = {"getattr", "setattr", "vars", "attrgetter", "methodcaller", "__dict__"}
_CONSTRUCTORS = ("__init__", "__post_init__")
_NOT_PART_OF_A_CALL = {*_CONSTRUCTORS, "__new__", "__del__", "__repr__", "__str__"}
_PLAIN = {float, int, bool, complex, str, bytes, range, type(None), np.float64, Unknown, type(LOCK)}
_GENERATORS = random.Random | np.random.RandomState | np.random.Generator
_COMPILED_METHOD: Any = type(object.__init__) | type(list.append)


class Reach:
    """The `places` that calls of the roots could change, the `values` that they could read, and a
    `doubt`: the first thing whose state can be neither watched nor put back, if there is one.

    A search that is not `wary` only notes that it `met_unknown` code, and doubts just iterators.
    """

    def __init__(self, roots: Mapping[str, Any], wary: bool) -> None:
        self.places: list[Place] = []
        self.values: list[Value] = []
        self.doubt = ""
        self.may_print = self.names_grad = self.met_unknown = False
        self._roots, self._wary = roots.values(), wary
        self._names, self._module_names = _Names(), _Names()
        self._queue = deque(roots.items())
        self._classes: set[type] = set()
        self._class("Value", Value)  # to which a notebook may have added methods
        seen = {}
        while self._queue and not self.doubt:
            path, thing = self._queue.popleft()
            if type(thing) not in _PLAIN and id(thing) not in seen:
                seen[id(thing)] = thing
                self._visit(path, thing)

    def _visit(self, path: str, thing: Any) -> None:
        if isinstance(thing, Value):
            self._items(path, [thing])
        elif isinstance(thing, FunctionType):
            self._function(path, thing)
        elif isinstance(thing, ModuleType):
            self._namespace(thing.__name__, vars(thing), self._module_names)
        elif isinstance(thing, CellType):
            self.places.append(places.of_attributes(path, thing, ["cell_contents"]))
            self._queue += [(path, content) for content in gc.get_referents(thing)]
        elif isinstance(thing, _GENERATORS) and not isinstance(thing, random.SystemRandom):
            self.places.append(places.of_generator(thing))
        elif isinstance(owner := _bound_to(thing), _GENERATORS | Iterator):
            self._queue.append((path, owner))
        elif isinstance(thing, Iterator):
            self.doubt = f"uses `{path}`, an iterator or file"
        else:
            self._object(path, thing)

    def _object(self, path: str, thing: Any) -> None:
        if isinstance(thing, PurePath):  # harmless, until the user's code names a method of it
            methods = {name: getattr(type(thing), name, None) for name in dir(type(thing))}
            self._queue += self._module_names.offer(path, methods)
        elif not isinstance(thing, tuple | Namespace) and not _is_readable(thing):
            self._unknown(path)
        elif isinstance(thing, type):
            self._class(thing.__name__, thing)
            # It may be called, unless it is the model's own, as in super(Net, self).
            if not any(thing in type(root).__mro__ for root in self._roots):
                for base in thing.__mro__[:-1]:
                    self._queue += [(path, vars(base).get(name)) for name in _CONSTRUCTORS]
        else:
            self._instance(path, thing)

    def _unknown(self, path: str) -> None:
        self.met_unknown = True
        if self._wary:
            self.doubt = f"uses `{path}`, which may give something else each time, or leave a trace"

    def _function(self, path: str, function: FunctionType) -> None:
        package = _package(function.__globals__.get("__name__"))
        if getattr(function, "only_watches", False):  # check_training's, which lets our calls pass
            return self._function(path, vars(function)["__wrapped__"])
        code = _names_in(function.__code__)
        self._queue += zip(function.__code__.co_freevars, function.__closure__ or ())
        self._items(path, [function.__defaults__, function.__kwdefaults__])
        if package == _OURS:
            self._queue += self._names.add(code.attributes)
        elif package not in _TRUSTED and package in sys.stdlib_module_names:
            self._unknown(path)
        elif package not in _TRUSTED:
            everything = not _REACH_ANY_ATTRIBUTE.isdisjoint(code.attributes | code.variables)
            self._queue += self._names.add(code.attributes, everything)
            self._queue += self._module_names.add(code.attributes)
            self._namespace(path, vars(function), self._names)
            self.may_print |= "print" in code.variables
            self.names_grad |= "grad" in code.attributes
            space = function.__globals__
            self.places.append(places.of_dict("", space, _Names(code.variables).pick))
            for name in sorted(code.variables):
                self._queue.append((name, space.get(name, getattr(builtins, name, None))))
            self._queue += [(name, sys.modules.get(name)) for name in code.imports]

    def _instance(self, path: str, thing: Any) -> None:
        self._class(type(thing).__name__, type(thing))
        if isinstance(thing, dict):
            self.places.append(places.of_dict(path, thing))
            self._items(f"{path}[…]", [*thing, *thing.values()])
        elif isinstance(thing, list | set | deque | bytearray):
            self.places.append(places.of_items(path, thing))
            self._items(f"{path}[…]", thing)
        elif isinstance(thing, np.ndarray):
            self.places.append(places.of_array(path, thing))
            self._items(f"{path}[…]", thing.ravel().tolist() if thing.dtype == object else ())
        elif isinstance(thing, tuple) or _is_wrapper(thing):
            parts = [part for part in gc.get_referents(thing) if part is not type(thing)]
            self._items(path, [part for part in parts if not isinstance(part, ModuleType)])
            return
        if isinstance(getattr(thing, "__dict__", None), dict):  # a __getattr__ may give anything
            self._namespace(path, vars(thing), self._names)
        if slots := _slots(type(thing)):
            self.places.append(places.of_attributes(path, thing, slots))
            self._queue += self._names.offer(path, self.places[-1].read())

    def _class(self, path: str, kind: type) -> None:
        if kind in self._classes:
            return
        self._classes.add(kind)
        for base in kind.__bases__:
            self._class(base.__name__, base)
        if _package(kind.__module__) == _OURS or not _is_library(kind.__module__):
            self.places.append(places.of_class(kind, self._names.pick))
            members = {k: v for k, v in vars(kind).items() if k not in _NOT_PART_OF_A_CALL}
            self._queue += self._names.offer(path, members)
            # Python itself calls methods such as __call__ and __getitem__.
            self._items(path, [v for k, v in members.items() if k[:2] == "__" and callable(v)])

    def _items(self, path: str, items: Any) -> None:
        kinds = set(map(type, items)) - _PLAIN
        if kinds and all(issubclass(kind, Value) for kind in kinds):  # the bulk of any model
            self.values += [item for item in items if type(item) in kinds]
            for kind in kinds:
                self._class(kind.__name__, kind)
        elif kinds:
            self._queue += [(path, item) for item in items]

    def _namespace(self, path: str, namespace: dict[str, Any], names: "_Names") -> None:
        self.places.append(places.of_dict(f"{path}.", namespace, names.pick))
        self._queue += names.offer(path, namespace)


class _Names:
    """The attributes that some code names, and those that wait for it to."""

    def __init__(self, named: Iterable[str] = ()) -> None:
        self._named, self._everything = set(named), False
        self._waiting = defaultdict[str, list[Found]](list)

    def pick(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        named = attributes if self._everything else self._named
        return {k: v for k, v in dict(attributes).items() if k in named and not _is_special(k)}

    def offer(self, path: str, attributes: Mapping[str, Any]) -> list[Found]:
        """Those of an object's attributes that are named already. The others wait."""
        found: list[Found] = []
        for name, thing in dict(attributes).items():
            if type(thing) not in _PLAIN and not _is_special(name):
                is_named = self._everything or name in self._named
                (found if is_named else self._waiting[name]).append((f"{path}.{name}", thing))
        return found

    def add(self, names: Iterable[str], everything: bool = False) -> list[Found]:
        """Note these names, or with `getattr` all, and return what waited for them."""
        self._named.update(names)
        self._everything |= everything
        released = self._waiting.keys() if everything else self._waiting.keys() & names
        return [found for name in sorted(released) for found in self._waiting.pop(name)]


class _CodeNames(NamedTuple):
    variables: set[str]
    attributes: set[str]
    imports: set[str]


@lru_cache(maxsize=4096)
def _names_in(code: CodeType) -> _CodeNames:
    found = _CodeNames(set(), set(), set())
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):  # a lambda or comprehension inside
            for mine, inner in zip(found, _names_in(step.argval)):
                mine |= inner
        elif step.opname == "IMPORT_NAME":
            found.imports.update([step.argval, step.argval.partition(".")[0]])
        elif step.opcode in dis.hasname and step.argval.isidentifier():
            is_variable = step.opname.endswith(("_GLOBAL", "_NAME"))
            (found.variables if is_variable else found.attributes).add(step.argval)
    return found


def _is_special(name: str) -> bool:
    return name[:2] == "__" == name[-2:]


def _package(module: Any) -> str:
    """The top of a module's name. The compiled half of `operator` is `_operator`."""
    top = str(module).partition(".")[0]
    return top[1:] if top[1:] in _TRUSTED and top[0] == "_" else top


def _is_library(module: Any) -> bool:
    return _package(module) in _TRUSTED or _package(module) in sys.stdlib_module_names


def _bound_to(thing: Any) -> Any:
    """The object of a method. `random.random` is one, of the global generator."""
    return getattr(thing, "__self__", None) if _is_wrapper(thing) and callable(thing) else None


def _is_wrapper(thing: Any) -> bool:
    """A method, partial, property or the like, which only holds other things."""
    kind = type(thing)
    return kind.__module__ in ("builtins", "functools") or "cython_function" in kind.__name__


def _is_readable(thing: Any) -> bool:
    """Whether this compiled function, class or object is trusted, or keeps its state in sight."""
    is_compiled_function = _is_wrapper(thing) and callable(thing) and not isinstance(thing, type)
    if is_compiled_function and not hasattr(thing, "__func__") and hasattr(thing, "__qualname__"):
        module = getattr(thing, "__module__", None) or type(_bound_to(thing)).__module__
        is_untrusted = module == "builtins" and thing.__qualname__ in _UNTRUSTED_BUILTINS
        return hasattr(thing, "__wrapped__") or (_is_trusted(module) and not is_untrusted)
    return all(map(_is_readable_class, (thing if isinstance(thing, type) else type(thing)).__mro__))


def _is_trusted(module: Any) -> bool:
    return _package(module) in _TRUSTED and not str(module).startswith("numpy.random")


@lru_cache(maxsize=256)
def _is_readable_class(kind: type) -> bool:
    if _is_library(kind.__module__):
        return _is_trusted(kind.__module__)
    methods = (v for v in vars(kind).values() if isinstance(v, _COMPILED_METHOD))
    return all(method.__objclass__ is not kind for method in methods)


def _slots(kind: type) -> list[str]:
    own = (vars(base) for base in kind.__mro__ if "__slots__" in vars(base))
    names = (k for members in own for k, v in members.items() if type(v) is MemberDescriptorType)
    return [k for k in names if type(getattr(kind, k)) is MemberDescriptorType]  # no property
