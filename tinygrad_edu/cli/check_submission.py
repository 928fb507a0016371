"""The process in which one submission is loaded and checked. `check` starts it."""

import ast
import dis
import json
import linecache
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ..check.engine.search import check_engine
from ..check.engine.trial import describe
from ..support.files import read_file
from ..support.text import listing
from .check_marks import Result

Statement = tuple[str, ast.stmt]  # with the name of the cell that it stands in
_MAGIC = re.compile(r"^( *)([%!][%\w].*|[\w.]+\?\??)$", re.M)  # IPython's own lines


class _Unreadable(Exception):
    pass


def check(path: Path, name: str | None, required: list[str]) -> Result:
    package = sys.modules["submission"] = ModuleType("submission")  # for `from . import ops`
    module = sys.modules[f"submission.{path.stem}"] = ModuleType(f"submission.{path.stem}")
    package.__path__, module.__package__ = [str(path.parent)], "submission"
    module.__file__ = str(path)
    sys.path.append(str(path.parent))
    try:
        content = read_file(path, 100_000_000)
        if path.suffix.lower() == ".ipynb":
            statements = list(_cells(content, name))
            name = name or _engine_among([node for _, node in statements])
            for cell, node in _needed(statements, name):
                exec(_compiled(cell, node), vars(module))
        else:
            tree = ast.parse(content, path.name)
            name = name or _engine_among(tree.body)
            for k in _definitions(tree.body, name)[-1:]:  # a later import may take its name
                tree.body.insert(k + 1, ast.parse(f"__engine__ = {name}").body[0])
            exec(compile(tree, path, "exec"), vars(module))
        if name not in vars(module):
            raise _Unreadable(f"it defines no {name}")
        vars(module)[name] = engine = vars(module).get("__engine__", vars(module)[name])
        return Result.of(check_engine(engine, require=required))
    except _Unreadable as error:
        return Result.failed("", str(error))
    except EOFError as error:
        return Result.failed("", f"it waits for input(), which nobody answers. {describe(error)}")
    except BaseException as error:  # sys.exit() too
        return Result.failed("", describe(error))


def _engine_among(statements: Sequence[ast.stmt]) -> str:
    classes = [node for node in statements if isinstance(node, ast.ClassDef)]
    methods = {c.name: {getattr(node, "name", "") for node in c.body} for c in classes}
    engines = [name for name in methods if methods[name] & {"backward", "backprop"}]
    if "Value" in methods or len(engines) == 1:
        return "Value" if "Value" in methods else engines[0]
    which = f"It has {listing(methods)}" if methods else "It has no class at all"
    raise _Unreadable(f"it defines no class Value. {which}; --class names another")


def _cells(content: bytes, name: str | None) -> Iterator[Statement]:
    """The statements of a notebook. A cell with a syntax error matters if it has the last class."""
    try:
        cells = [cell for cell in json.loads(content)["cells"] if cell["cell_type"] == "code"]
        sources = ["".join(cell["source"]) for cell in cells]
    except (ValueError, KeyError, TypeError):
        raise _Unreadable("it is no Jupyter notebook, or is cut short") from None
    defines = [bool(re.search(rf"^class {re.escape(name or 'Value')}\b", s, re.M)) for s in sources]
    for k, source in enumerate(sources, 1):
        cell, code = f"code cell {k}", _MAGIC.sub(r"\1pass", source)
        linecache.cache[cell] = len(code), None, code.splitlines(True), cell
        try:
            yield from ((cell, node) for node in ast.parse(code, cell).body)
        except SyntaxError:
            if defines[k - 1] and not any(defines[k:]):
                raise


def _needed(statements: list[Statement], name: str) -> list[Statement]:
    """The last definition of the class, the methods added to it later, and what these use."""
    binders: dict[str, list[int]] = {}
    for k, (_, node) in enumerate(statements):
        for bound in _binds(node):
            binders.setdefault(bound, []).append(k)
    own = _definitions([node for _, node in statements], name)
    binders[name] = own or binders.get(name, [])
    last = (binders[name] or [len(statements)])[-1]
    todo = [
        k for k in range(last, len(statements)) if k == last or _extends(statements[k][1], name)
    ]
    kept, todo = set[int](), todo + binders.get("*", [])
    while todo:
        if (k := todo.pop()) not in kept:
            kept.add(k)
            for used, at_once in _globals(_compiled(*statements[k])):
                # A method looks a name up when it is called, and so finds the last one.
                todo += [j for j in binders.get(used, []) if j < k or not at_once][-1:]
    return [statements[k] for k in sorted(kept)]


def _definitions(nodes: Sequence[ast.stmt], name: str) -> list[int]:
    return [
        k for k, node in enumerate(nodes) if isinstance(node, ast.ClassDef) and node.name == name
    ]


def _binds(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.Try):
        return [name for inner in node.body for name in _binds(inner)]
    if isinstance(node, ast.ClassDef | ast.FunctionDef):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [(alias.asname or alias.name).partition(".")[0] for alias in node.names]
    targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
    is_assignment = isinstance(node, ast.Assign | ast.AnnAssign)
    return [target.id for target in targets if is_assignment and isinstance(target, ast.Name)]


def _extends(node: ast.stmt, name: str) -> bool:
    """As in `Value.exp = exp`, `setattr(Value, ...)` or a function under `@add_to(Value)`."""
    if isinstance(node, ast.FunctionDef):
        return any(re.search(rf"\b{name}\b", ast.unparse(d)) for d in node.decorator_list)
    return bool(re.match(rf"{name}\.\w+ = |setattr\({name},", ast.unparse(node)))


def _compiled(cell: str, node: ast.stmt) -> CodeType:
    return compile(ast.Module([node], []), cell, "exec")


def _globals(code: CodeType) -> Iterator[tuple[str, bool]]:
    """The names that the code reads, and whether it does so as it is defined."""
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
            yield step.argval, step.opname == "LOAD_NAME"
        elif isinstance(step.argval, CodeType):
            yield from _globals(step.argval)


if __name__ == "__main__":
    job: list[Any] = json.loads(sys.argv.pop())
    Path(job[3]).write_text(json.dumps(check(Path(job[0]), job[1], job[2])._asdict()), "ascii")
    os._exit(0)  # a thread of theirs must not keep the process alive
