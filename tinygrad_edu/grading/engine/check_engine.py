"""`check_engine`: find the dialect of a class, and try it on single numbers and then on arrays."""

from collections.abc import Callable, Iterable
from typing import Any

from ...foreign.dialect import Dialect
from ...foreign.errors import TheirError, quietly
from ...foreign.expressions import OP_OF, OPS
from ...foreign.nodes import dialect_of
from ...foreign.roles import Roles
from ...foreign.spelling import HOLDERS, make_leaf, takes, title_of
from ...support.text import listing
from ..feedback import unchecked
from .array_search import add_arrays, is_meant_for_arrays
from .engine_report import EngineReport, OpRow, crash_slip
from .own_methods import when_it_computes
from .scalar_search import add_scalars


def check_engine(
    engine: Callable[[float], Any],
    *,
    require: Iterable[str] = (),
    arrays: bool | None = None,
    **names: str,
) -> EngineReport:
    """Test your own `Value` class, or any function from a number to a node, op by op.

    An op that it lacks is no bug, unless `require` lists it. There, "arrays" stands for @, sum and
    broadcasting. Arrays are tried if the class is meant for them, or as `arrays` says. If its
    attributes have unusual names, give them as `data=`, `grad=`, `backward=`, `parents=` and `op=`.

    A gradient must be right to one part in 10,000. An op that raises NotImplementedError is
    missing. One that is built from a broken op, or takes other arguments than usual, is unchecked.
    An op may also be a function beside the class, such as relu(a).
    A method of another name that turns one node into another is held against its own forward pass.
    Clipping, a limit on recursion, an overflow and the effect of a second backward() are notes.

    A class is meant for arrays if it has @, matmul, sum or shape, refuses a plain number, or starts
    a gradient in the shape of its value. Then broadcasting, @, sum, mean, max, T, reshape and
    indexing are tried, through (out * dout).sum(). What the forward pass refuses is missing and not
    wrong, and so is an @ that is written for matrices and crashes on vectors.
    """
    if not callable(engine):
        raise TypeError(f"check_engine takes your class itself, not {type(engine).__name__}(...)")
    required, roles, errors = checked_ops(require), Roles(**names), []
    for holder in HOLDERS:
        try:
            with quietly():
                node = make_leaf(engine, holder)
        except TheirError as error:
            errors.append(error)
        else:
            return report_on(dialect_of(node, roles, engine), required, arrays)
    return _unmade(engine, errors)


def report_on(dialect: Dialect, required: list[str], arrays: bool | None) -> EngineReport:
    report, _ = EngineReport(dialect.spelling.name), dialect.grad  # which says if it has none
    with quietly(), report.being_filled():
        if when := when_it_computes(dialect):
            why = f"its ops compute nothing until {when}, so no value can be read"
            advice = "For this check, let each op compute its result at once."
            report.found.append(unchecked(why, advice))
            return report
        add_scalars(report, dialect, [op for op in required if op != "arrays"])
        arrays = True if "arrays" in required else arrays
        if is_meant_for_arrays(dialect) if arrays is None else arrays:
            add_arrays(report, dialect, insist=bool(arrays), needed="arrays" in required)
        elif dialect.spelling.holder != "{}" or dialect.holds_arrays:
            report.untried.append("arrays of more than one number, which arrays=True asks for")
    return report


def checked_ops(require: Iterable[str]) -> list[str]:
    listed = require.split(",") if isinstance(require, str) else require
    ops = [OP_OF.get(name := op.strip().strip("_").lower(), name) for op in listed if op.strip()]
    if unknown := [op for op in ops if op not in [*OPS, "arrays"]]:
        raise ValueError(f"cannot check the op {unknown[0]!r}. The ops are: {listing(OPS, 30)}")
    return list(dict.fromkeys(ops))


def _unmade(make: Callable[..., Any], errors: list[TheirError]) -> EngineReport:
    """A constructor has a bug if it fails alike whatever it is given, and does not mean to."""
    name, first = title_of(make), errors[0]
    meant = first.line and (first.line.line or "").startswith(("raise", "assert"))
    alike = len({*map(str, errors)}) == 1 and not isinstance(first.error, ImportError)
    if takes(make, 1) and alike and not meant:
        slip = crash_slip(name, f"{name}(3.0)", str(first))
        return EngineReport(name, [slip], rows=[OpRow(name, "wrong", "raises")])
    why = f"no {name} can be made from one number or one array: {first.in_one_line}"
    advice = f"Give check_engine a function that makes a node, such as lambda x: {name}(x, ...)."
    return EngineReport(name, [unchecked(why, advice)])
