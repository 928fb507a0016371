"""The places where Python keeps state, each with a way to copy it and a way to write it back."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from ..engine import Value
from ..support.attributes import write_all

Pick = Callable[[Mapping[Any, Any]], dict[Any, Any]]  # copies the entries that matter

GENERATOR = "a random generator"


class Place(NamedTuple):
    name: str  # if it ends in a dot or is empty, the key of an entry completes it
    read: Callable[[], Any]  # a shallow copy: a list, a dict or bytes
    write: Callable[[Any], Any]  # takes what `pick` leaves of a copy
    pick: Callable[[Any], Any] = lambda copy: copy  # the part of a copy that the function names


def of_dict(name: str, entries: dict[Any, Any], pick: Pick = dict) -> Place:
    def write(old: dict[Any, Any]) -> None:
        for key in pick(entries).keys() - ({} if pick is dict else old).keys():
            del entries[key]  # of a plain dict all, since their order counts too
        for key, thing in old.items():
            entries[key] = thing

    return Place(name, lambda: dict(entries), write, pick)


def of_class(kind: type, pick: Pick) -> Place:
    def write(old: dict[str, Any]) -> None:
        _assign(kind, pick(vars(kind)), old, type)

    return Place(f"{kind.__name__}.", vars(kind).copy, write, pick)


def of_attributes(name: str, owner: Any, keys: Sequence[str]) -> Place:
    """Slots, or the contents of a closure's cell."""

    def read() -> dict[str, Any]:
        found = {}
        for key in keys:
            with suppress(AttributeError, ValueError):  # it is not set yet
                found[key] = object.__getattribute__(owner, key)
        return found

    return Place(name, read, lambda old: _assign(owner, read(), old, object))


def _assign(owner: Any, now: dict[str, Any], old: dict[str, Any], base: Any) -> None:
    for key in now.keys() - old.keys():
        base.__delattr__(owner, key)
    for key, thing in old.items():
        base.__setattr__(owner, key, thing)


def of_items(name: str, items: Any) -> Place:
    """A list, set, deque or bytearray."""

    def write(old: list[Any]) -> None:
        items.clear()
        (items.update if isinstance(items, set) else items.extend)(old)

    return Place(name, lambda: list(items), write)


def of_array(name: str, array: Any) -> Place:
    def write(old: Any) -> None:
        flat = np.frombuffer(old, array.dtype) if type(old) is bytes else np.fromiter(old, object)
        array[...] = flat.reshape(array.shape)

    return Place(name, lambda: [*array.flat] if array.dtype == object else array.tobytes(), write)


def of_generator(generator: Any) -> Place:
    stream = getattr(generator, "bit_generator", generator)
    return Place(
        GENERATOR,
        lambda: pickle.dumps(stream.__reduce__()[2]),  # its state, as pickle asks for it
        lambda old: (getattr(stream, "setstate", None) or stream.__setstate__)(pickle.loads(old)),
    )


def of_values(values: Sequence[Value]) -> Place:
    return Place(
        "the .data of a Value",
        lambda: list(map(attrgetter("data"), values)),
        lambda old: write_all(values, "data", old),
    )
