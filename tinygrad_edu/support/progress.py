"""One progress bar for a whole wait, whichever loop is running. A short wait shows none."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")

_QUIET_SECONDS = 2


class _Wait:
    def __init__(self, at_once: bool) -> None:
        self.due = 0 if at_once else time.monotonic() + _QUIET_SECONDS
        self.stage = 0, 0, ""
        self.bar: Any = None


_WAIT: ContextVar[_Wait | None] = ContextVar("wait", default=None)


@contextmanager
def waiting(wanted: bool | None = None) -> Iterator[None]:
    wait = _Wait(at_once=bool(wanted))
    token = _WAIT.set(wait if wanted or wanted is None else None)
    try:
        yield
    finally:
        _WAIT.reset(token)
        if wait.bar is not None:
            wait.bar.close()


def report(done: int, total: int, unit: str, remark: str = "") -> None:
    if wait := _WAIT.get():
        if wait.bar is not None:
            if unit != wait.bar.unit or done < wait.bar.n:
                wait.bar.unit, wait.bar.initial = unit, 0
                wait.bar.reset(total)
            wait.bar.set_postfix_str(remark, refresh=False)
        wait.stage = done, total, unit
        alive()


def alive() -> None:
    """A chance to show the bar, and to move its clock, in the middle of a long item."""
    if (wait := _WAIT.get()) and time.monotonic() > wait.due:
        done, total, unit = wait.stage
        if wait.bar is not None:
            wait.bar.update(done - wait.bar.n)
        elif done < total:
            from tqdm import tqdm

            wait.bar = tqdm(total=total, initial=done, unit=unit, miniters=0)


def counted(items: Collection[Item], unit: str) -> Iterator[Item]:
    report(0, len(items), unit)
    for done, item in enumerate(items, 1):
        yield item
        report(done, len(items), unit)
