"""Change one attribute of many objects, such as every weight's `.data`, and never of just some."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


def write_all(things: Sequence[Any], name: str, values: Sequence[Any]) -> None:
    try:
        for thing, value in zip(things, values):
            setattr(thing, name, value)
    except KeyboardInterrupt:  # finish first
        write_all(things, name, values)
        raise


@contextmanager
def replaced(things: Iterable[Any], name: str, value: Any) -> Iterator[None]:
    """Give them all this value for the length of a block, or each its own from a list."""
    things = list(things)
    old = [getattr(thing, name) for thing in things]
    try:
        write_all(things, name, value if type(value) is list else [value] * len(things))
        yield
    finally:
        write_all(things, name, old)
