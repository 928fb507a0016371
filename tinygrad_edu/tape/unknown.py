"""The placeholder that stands in for numbers while a function is recorded."""

from __future__ import annotations

import linecache
import numbers
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any, NoReturn

from ..engine import Value
from ..errors import UnknownData

# Held while Values hold placeholders, and to read Values that another thread may be recording.
LOCK = threading.RLock()

Place = tuple[str, int]  # a file and a line
Uses = list[tuple[UnknownData, Place]]

_PACKAGE = __name__.partition(".")[0]


@numbers.Real.register
class Unknown:
    """A number that is not known yet. Every use of it is logged, and raises `UnknownData`."""

    __slots__ = ("_uses",)

    def __init__(self, uses: Uses) -> None:
        self._uses = uses

    def _log(self) -> UnknownData:
        use = UnknownData(Unknown(self._uses))
        self._uses.append((use, _users_place()))
        return use

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise self._log()

    def _show(self, spec: str = "") -> str:
        """A use like any other, but an error message that shows a Value must get to its end."""
        self._log().placeholder = None
        return "?"

    __getattr__ = __array_ufunc__ = _refuse
    __repr__ = __format__ = _show


_BINARY = ["add", "sub", "mul", "truediv", "floordiv", "mod", "divmod", "pow"]
_OTHERS = ["eq", "ne", "lt", "le", "gt", "ge", "hash", "bool", "float", "int", "complex", "index"]
_OTHERS += ["neg", "pos", "abs", "round", "trunc", "floor", "ceil", "reduce_ex"]
for _name in (*_BINARY, *(f"r{name}" for name in _BINARY), *_OTHERS):
    setattr(Unknown, f"__{_name}__", Unknown._refuse)


@contextmanager
def hidden(values: Sequence[Value], unknown: Any) -> Iterator[None]:
    """Put the placeholder in `.data` and `.grad` for the length of a block."""
    with LOCK:
        datas, grads = [v.data for v in values], [v.grad for v in values]
        try:
            for v in values:
                v.data = v.grad = unknown
            yield
        finally:
            try:
                _restore(values, datas, grads)
            except KeyboardInterrupt:  # a model must never be left without its weights
                _restore(values, datas, grads)
                raise


def _restore(values: Sequence[Value], datas: list[float], grads: list[float]) -> None:
    for v, data, grad in zip(values, datas, grads):
        v.data, v.grad = data, grad


def _users_place() -> Place:
    """The innermost line outside this package and the libraries that it calls."""
    frame: FrameType = sys._getframe(2)
    while frame.f_back:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in (_PACKAGE, "numpy") and package not in sys.stdlib_module_names:
            break
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def describe(place: Place) -> str:
    file, line = place
    source = linecache.getline(file, line).strip()
    return f"line {line} of {file}" + (f" (`{source}`)" if source else "")
