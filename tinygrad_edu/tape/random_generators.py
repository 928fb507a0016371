"""Find the random generators that a function could draw from.

Two recordings can agree by chance: dropout on four units repeats its mask almost half the time.
A generator whose state has moved gives the function away for certain.
"""

import gc
import random
from collections import deque
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ..engine import Value

_PACKAGE = __name__.partition(".")[0]
_MOST_OBJECTS = 20_000  # the nearest, so that a function beside a heap of data records quickly
_DEAD_ENDS = (Value, ModuleType, np.ndarray, str, int, float, random.SystemRandom)


def generators(fn: Any) -> list[Any]:
    """The two global generators, and those held by what `fn` holds or names."""
    found: list[Any] = [random, np.random]
    queue, seen = deque([fn]), {id(fn)}
    while queue:
        thing = queue.popleft()
        if isinstance(thing, random.Random | np.random.RandomState | np.random.Generator):
            found.append(thing)
        elif len(seen) < _MOST_OBJECTS:
            for other in _held_by(thing)[:1000]:
                if id(other) not in seen and not _is_dead_end(other):
                    seen.add(id(other))
                    queue.append(other)
    return found


def _is_dead_end(thing: Any) -> bool:
    """Numbers hold no generator, and nor does a list of Values, such as a neuron's weights."""
    values = isinstance(thing, list) and all(isinstance(item, Value) for item in thing[:1000])
    return values or isinstance(thing, _DEAD_ENDS)


def states(generators: list[Any]) -> list[Any]:
    return [_state(generator) for generator in generators]


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return repr(generator.bit_generator.state)
    if hasattr(generator, "getstate"):
        return generator.getstate()
    return [np.asarray(part).tobytes() for part in generator.get_state()]


def _held_by(thing: Any) -> list[Any]:
    if not isinstance(thing, type | FunctionType):
        return gc.get_referents(thing)
    ours = str(thing.__module__).partition(".")[0] in (_PACKAGE, "builtins")
    if isinstance(thing, type):
        return [] if ours else [*vars(thing).values(), *thing.__bases__]
    names = () if ours else _names(thing.__code__)
    named = [thing.__globals__[name] for name in names if name in thing.__globals__]
    return [thing.__closure__, thing.__defaults__, thing.__kwdefaults__, *named]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):  # a lambda or comprehension inside
            yield from _names(constant)
