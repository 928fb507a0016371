"""The engine under a student's network. What is its fault is not the network's, nor the loop's."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ...check.slip import Slip
from ...foreign.dialect import Dialect
from ...foreign.errors import ReadError, TheirError
from ...foreign.expressions import SPELLINGS
from ...foreign.network import NoOutput
from ...support.progress import waiting
from ..engine.array_ops import METHODS
from ..engine.check_engine import report_on
from ..feedback import unchecked

_ALWAYS_MET = "backward", "+", "*", "sum or *"  # a loss needs these


@waiting(False)
def engine_bugs(dialect: Dialect) -> list[Slip]:
    """Each points to check_engine, which has the evidence."""
    if dialect.is_trusted:
        return []
    name, arrays = dialect.spelling.name, dialect.array(dialect.node, "data").size > 1
    slips = report_on(dialect, [], arrays).slips
    has_backward = bool(dialect.spelling.backward.line)
    slips = [
        slip for slip in slips if slip.kind not in ("missing", "unchecked") or not has_backward
    ]
    if slips and _is_outdated(dialect.kind):
        return [unchecked(f"{name} was defined again after this network was made: make it anew")]
    if slips and slips[0].kind in ("missing", "unchecked"):
        why = f"the engine comes first: run check_engine({name})"
        return [unchecked(why, f"It says: {slips[0].headline}")]
    where = f"This bug is in the engine. check_engine({name}) shows the lines that bring it out."
    return [replace(slip, evidence="", code="", explanation=where, picture=None) for slip in slips]


def _is_outdated(kind: type) -> bool:
    """A notebook's cell has run again, so that its ops now make nodes of a newer class."""
    home = getattr(vars(kind).get("__init__"), "__globals__", {})
    return home.get(kind.__name__, kind) is not kind


def bugs_met(bugs: list[Slip], run: Callable[[], object]) -> list[Slip]:
    """Those that `run` or its backward pass can meet."""
    called, before = set[str](), sys.getprofile()
    sys.setprofile(lambda frame, *_: called.add(frame.f_code.co_name.replace("__r", "__").lower()))
    try:
        with suppress(TheirError, ReadError, NoOutput):
            run()
    finally:
        sys.setprofile(before)

    def is_met(op: str) -> bool:
        names = SPELLINGS.get(op) or METHODS.get(op) or [op]
        return not op or op in _ALWAYS_MET or any(name.lower() in called for name in names)

    return [slip for slip in bugs if any(map(is_met, slip.op.split(", ")))]
