"""The classes of a submission, and which of them is the engine. Nothing is run here."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ...foreign.expressions import OP_OF
from ...foreign.spelling import BACKWARD
from .slicer import at_top, classes_in
from .statements import Statement, modules_named


class Found(NamedTuple):
    """The last class of a name in one file."""

    name: str
    path: Path
    written: frozenset[str] = frozenset()  # its methods, also those inherited or attached
    stubs: frozenset[str] = frozenset()  # those that a starter file left to be written
    inherited: int = 0

    @property
    def ops(self) -> set[str]:
        return {OP_OF[name.lower()] for name in self.written if name.lower() in OP_OF}

    @property
    def has_backward(self) -> bool:
        return any(BACKWARD.search(name) for name in self.written if not name.startswith("_"))

    @property
    def is_like_an_engine(self) -> bool:
        return bool(self.ops & {"+", "*"}) or self.name.lower() == "value"

    @property
    def is_complete(self) -> bool:
        unwritten = OP_OF.keys() & (self.stubs - self.written)
        return bool(self.ops) and self.has_backward and not unwritten


def classes_of(files: Mapping[Path, Sequence[Statement]]) -> list[Found]:
    found: dict[tuple[Path, str], Found] = {}
    for _ in range(2):  # the second time, a base class in a later file is known
        for path, statements in files.items():
            for statement in statements:
                for node in classes_in(statement.node):
                    found[path, node.name] = _outlined(node, path, found)
                for name, method in _attached(statement.node):
                    if old := found.get((path, name)):
                        found[path, name] = old._replace(written=old.written | {method})
    return list(found.values())


def _outlined(node: ast.ClassDef, path: Path, known: Mapping[tuple[Path, str], Found]) -> Found:
    methods = {m.name: m for m in node.body if isinstance(m, ast.FunctionDef)}
    stubs = frozenset(name for name, method in methods.items() if _is_stub(method))
    inherited = set[str]()
    for name in (ast.unparse(base).rpartition(".")[2] for base in node.bases):
        others = (c for c in known.values() if c.name == name != node.name)
        if base := known.get((path, name)) or next(others, None):
            inherited |= base.written - {*methods}
    return Found(node.name, path, frozenset({*methods, *inherited} - stubs), stubs, len(inherited))


def _is_stub(method: ast.FunctionDef) -> bool:
    last = method.body[-1]
    nothing = isinstance(last, ast.Expr) and isinstance(last.value, ast.Constant)
    refuses = isinstance(last, ast.Raise) and "NotImplementedError" in ast.unparse(last)
    returns = any(isinstance(part, ast.Return) for part in ast.walk(method))
    return (nothing or refuses or isinstance(last, ast.Pass)) and not returns


def _attached(node: ast.stmt) -> Iterator[tuple[str, str]]:
    for part in at_top(node) if isinstance(node, ast.Assign) else ():
        if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store):
            yield ast.unparse(part.value), part.attr


def best_engines(found: Sequence[Found], files: Mapping[Path, Sequence[Statement]]) -> list[Found]:
    """The most complete, and after it the rivals that might just as well be the student's work."""

    def kind(c: Found) -> tuple[bool, ...]:
        return bool(c.ops), c.is_like_an_engine, c.has_backward, c.name == "Value"

    def size(c: Found) -> tuple[object, ...]:
        return kind(c), len(c.ops), -c.inherited, len(c.written), -len(c.path.parts), c.path

    best, *others = sorted(found, key=size, reverse=True)
    peers = (c for c in others if c.name == best.name or not (c.inherited or best.inherited))
    rivals = [best, *(c for c in peers if kind(c) == kind(best) and c.is_complete)]
    return _scripts_in_use(rivals, files) or rivals


def _scripts_in_use(rivals: list[Found], files: Mapping[Path, Sequence[Statement]]) -> list[Found]:
    """A script at the top, or one that is imported, makes the notebooks its drafts or tests."""
    top, users = min(len(c.path.parts) for c in rivals), files.keys() - {c.path for c in rivals}

    def importers(c: Found) -> list[Path]:
        return [p for p in users if any(c.path.stem in modules_named(s.node) for s in files[p])]

    scripts = [c for c in rivals if c.path.suffix.lower() == ".py" and c.is_complete]
    if not any(len(c.path.parts) == top or importers(c) for c in scripts):
        return []
    # An import from further down proves nothing against another script, as a copy of the
    # lecture's package imports its own engine too.
    return [c for c in scripts if any(len(p.parts) <= top for p in importers(c))] or scripts
