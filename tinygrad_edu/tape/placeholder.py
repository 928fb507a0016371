"""The placeholder that stands in for numbers while a function is recorded."""

from __future__ import annotations

import linecache
import math
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any, NoReturn

from .. import rules
from ..engine import How, Rule, Value, new_node
from ..support.attributes import replaced
from ..support.errors import UnknownData

# Held while Values hold placeholders, and to read Values that another thread may be recording.
LOCK = threading.RLock()

_PACKAGE = __name__.partition(".")[0]


class Log:
    """Every use of the placeholders of one recording. They last until its `with` block ends."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self.inputs: list[Value] = []
        self.made: list[Value] = []  # the results of the ops that used one
        self.datas: list[Any] = []  # and the placeholder that each was given
        self.raised: list[UnknownData] = []  # the uses that no op accepted as its own
        self.shown: list[str] = []  # the lines that turned one into text
        self.tables: dict[int, tuple[object, list[Value]]] = {}  # see lookup.py

    def __enter__(self) -> Log:
        return self

    def __exit__(self, *details: object) -> None:
        for v in self.inputs + self.made:
            v.data = math.nan
        self.made, self.datas, self.tables = [], [], {}  # or cycles would keep the graph alive

    def new_node(self, _: float, parents: Any, slopes: Any, how: How) -> Value:
        """The result of an op on a placeholder, which gets one of its own."""
        data = object.__new__(Unknown)  # which is quicker than calling the class
        data._log = self
        self.datas.append(data)
        self.made.append(node := new_node(data, parents, slopes, how, Pending))
        return node

    def misuses(self) -> list[str]:
        return [_users_line([*traceback.walk_tb(use.__traceback__)][::-1]) for use in self.raised]


class _Use(UnknownData):
    def forgive(self) -> Any:
        self.args[0].raised.remove(self)
        return self.args[0].new_node


class Unknown:
    """A number that is not known yet. Every use of it is logged, and raises `UnknownData`."""

    __slots__ = ("_log",)
    __class__ = float  # type: ignore[assignment]  # isinstance answers as it would for the number

    def __init__(self, log: Log) -> None:
        self._log = log

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        if self._log.thread != threading.get_ident():
            raise RuntimeError(
                "another thread is recording this model, in fit, predict or record, and its "
                "weights hold no numbers meanwhile. Give each thread a copy.deepcopy(model)."
            )
        self._log.raised.append(_Use(self._log))
        raise self._log.raised[-1]

    def _show(self, spec: str = "") -> str:
        """This use does not raise, so that an error message that shows a Value gets to its end."""
        if self._log.thread == threading.get_ident():
            self._log.shown.append(_users_line(traceback.walk_stack(sys._getframe())))
        return "?"

    def __index__(self) -> NoReturn:
        self._refuse()  # under this name, by which a traceback shows that it was an index

    __int__ = __index__
    __getattr__ = __array_ufunc__ = _refuse
    __repr__ = __format__ = _show


_BINARY = ["add", "sub", "mul", "truediv", "floordiv", "mod", "divmod", "pow"]
_OTHERS = ["eq", "ne", "lt", "le", "gt", "ge", "hash", "bool", "float", "complex"]
_OTHERS += ["neg", "pos", "abs", "round", "trunc", "floor", "ceil", "reduce_ex"]
for _name in (*_BINARY, *(f"r{name}" for name in _BINARY), *_OTHERS):
    setattr(Unknown, f"__{_name}__", Unknown._refuse)


class Pending(Value):
    """The result of an op on a placeholder.

    Sums of products are most of a large graph, so its + and * make their node directly, which is
    several times quicker than by way of `UnknownData`.
    """

    __slots__ = ()


def _shortcut(name: str, op: str, rule: Rule) -> None:
    usual, reflected, slopes = getattr(Value, name), name.startswith("__r"), (math.nan, math.nan)
    how = op, rule, None

    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, Value) or type(self.data) is not Unknown:
            return usual(self, other)
        parents = (other, self) if reflected else (self, other)
        return self.data._log.new_node(math.nan, parents, slopes, how)

    setattr(Pending, name, method)


for _side in ("", "r"):
    _shortcut(f"__{_side}add__", "+", rules.add)
    _shortcut(f"__{_side}mul__", "*", rules.mul)


@contextmanager
def hidden(values: Sequence[Value], unknown: Any) -> Iterator[None]:
    """Put the placeholder in `.data` and `.grad` for the length of a block."""
    with LOCK, replaced(values, "data", unknown), replaced(values, "grad", unknown):
        yield


def _users_line(frames: Iterable[tuple[FrameType, int]]) -> str:
    """The first of these lines that is outside this package and the libraries that it calls."""
    for frame, line in frames:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in (_PACKAGE, "numpy") and package not in sys.stdlib_module_names:
            file = frame.f_code.co_filename
            source = linecache.getline(file, line).strip()
            return f"line {line} of {file}" + (f" (`{source}`)" if source else "")
    return "the function"
