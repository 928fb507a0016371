"""What a call changes besides returning its result, and trial calls that leave nothing changed.

A replay runs none of the user's code. It gives what that code would give only if the code keeps no
state: no count, log, running mean or random generator.
"""

import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stdout
from operator import is_
from typing import Any

import numpy as np

from ..engine import Value
from ..support.errors import RecordError
from . import places
from .placeholder import LOCK, Unknown
from .reach import Reach

RUNS_EAGERLY = "runs eagerly, row by row, which can be hundreds of times slower"
_DEEPEST = 20  # levels of containers that are compared


class StateError(RecordError):
    """One recording cannot stand for every call, since the function keeps state."""

    def __str__(self) -> str:
        return (
            f"the function {self.args[0]}, and a replay would not repeat that. To be recorded, it "
            "must get all that varies, random numbers too, as inputs, and change nothing."
        )


class Snapshot:
    """A copy of all that these named functions can reach, but for the numbers of `ignored`.

    Whoever asks for a tape by name vouches for the libraries that they call, and is not `wary`.
    """

    def __init__(self, roots: Mapping[str, Any], wary: bool, ignored: Iterable[Value] = ()) -> None:
        with LOCK:
            self._search, self._reach = (roots, wary), Reach(roots, wary)
            self.met_unknown = self._reach.met_unknown
            self.may_read_grad = self._reach.names_grad or bool(self._reach.doubt)
            skipped = set(map(id, ignored))
            values = [v for v in self._reach.values if id(v) not in skipped]
            watched = [*self._reach.places, places.of_values(values)]
            self._copies = [(place, place.read()) for place in watched]
        self._printed = io.StringIO()

    def anew(self, ignored: Iterable[Value] = ()) -> "Snapshot":
        return Snapshot(*self._search, ignored)

    def is_current(self) -> bool:
        """Whether nothing at all has changed."""
        return not self.change(kept_too=True)

    def change(self, kept_too: bool = False) -> str:
        """What has changed, in words, or "".

        Unless `kept_too`, it is no change to keep one recording's Values in place of another's.
        """
        if self._printed.tell():
            return "prints"
        same = is_ if kept_too else _alike
        for place, old, now in self._differences():
            if not same(old, now):
                return _in_words(place.name, old, now, same)
        return ""

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Put everything back after the block, and show nothing that it prints."""
        if self._reach.doubt:
            raise StateError(self._reach.doubt)
        with LOCK, redirect_stdout(self._printed) if self._reach.may_print else nullcontext():
            try:
                yield
            finally:
                self._printed.seek(0)
                for place, old, _ in self._differences():
                    place.write(old)

    def _differences(self) -> Iterator[tuple[places.Place, Any, Any]]:
        for place, old in self._copies:
            if not _identical(old, now := place.read()):
                old, now = place.pick(old), place.pick(now)
                if not _identical(old, now):
                    yield place, old, now


def _identical(old: Any, now: Any) -> bool:
    if isinstance(old, bytes):
        return bool(old == now)
    if isinstance(old, dict):
        same_keys = len(old) == len(now) and all(map(is_, old, now))
        return same_keys and all(map(is_, old.values(), now.values()))
    return len(old) == len(now) and all(map(is_, old, now))


def _alike(a: Any, b: Any, depth: int = _DEEPEST) -> bool:
    """Whether they are equal, if any number that a recording does not know equals any other."""
    if a is b or type(a) is type(b) is Unknown:
        return True
    if type(a) is not type(b) or not depth:
        return False
    if issubclass(type(a), float | int | complex | str | bytes | range | slice | np.generic):
        return bool(a == b)
    a, b = _parts(a), _parts(b)
    if a is None or len(a) != len(b):
        return False
    return all(_alike(x, y, depth - 1) for x, y in zip(a, b))


def _parts(thing: Any) -> list[Any] | None:
    if isinstance(thing, Value):
        return [thing.data]
    if isinstance(thing, dict):
        return [*thing, *thing.values()]
    if isinstance(thing, np.ndarray):
        return [thing.shape, *thing.flat]
    if isinstance(thing, list | tuple | set | deque):
        return list(thing)
    return [vars(thing)] if hasattr(thing, "__dict__") and not callable(thing) else None


def _in_words(name: str, old: Any, now: Any, same: Callable[[Any, Any], bool]) -> str:
    if name == places.GENERATOR:
        return "draws random numbers"
    if name[-1:] in ("", "."):
        keys = (k for k in now | old if k not in old or k not in now or not same(old[k], now[k]))
        name += next(keys, "")
    return f"changes {name if ' ' in name else f'`{name}`'} from one call to the next"
