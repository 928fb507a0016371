"""Which statements of a file are needed for a name, so that its training and plots are not run."""

import ast
import re
import symtable
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from .statements import Statement, modules_named

_DEFINITION = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_SCOPE = _DEFINITION | ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_DECLARATION = _DEFINITION | ast.Import | ast.ImportFrom
_MAY_NOT_RUN = ast.If | ast.For | ast.While | ast.Try


class Slicer:
    def __init__(
        self, statements: Sequence[Statement], classes: Collection[str], extenders: Collection[str]
    ) -> None:
        """`extenders` are the modules that attach methods to one of `classes` when imported."""
        self.nodes = [statement.node for statement in statements]
        self.binders, self.changers = defaultdict[str, list[int]](list), defaultdict(list)
        imports = [n for n in self.nodes if isinstance(n, ast.Import | ast.ImportFrom)]
        imported = {name for node in imports for name in binds(node)}
        functions = (node for node in self.nodes if isinstance(node, ast.FunctionDef))
        setters = {function.name for function in functions if _sets(function, classes)}
        for k, node in enumerate(self.nodes):
            for name in binds(node):
                self.binders[name].append(k)
            for name in changes(node, imported):
                self.changers[name].append(k)
        self.seeds: list[int] = []
        self.always = self.binders.get("*", []) + [
            k
            for k, node in enumerate(self.nodes)
            if _acts_unseen(node, setters, imported) or {*modules_named(node)} & {*extenders}
        ]

    def keep_state(self) -> None:
        """From now on, an object needs all that has used it, as `net` needs `train(net)`.

        Data that is written out, such as `ROWS = [[0, 1]]`, is taken to stay as it is.
        """
        reads = [{name for name, _ in _reads(node)} for node in self.nodes]
        acts = [k for k, node in enumerate(self.nodes) if not isinstance(node, _DECLARATION)]
        functions = [
            (f.name, r) for f, r in zip(self.nodes, reads) if isinstance(f, ast.FunctionDef)
        ]
        for name in {name for node in self.nodes for name in _objects_of(node)}:
            ways = _ways_to(name, functions)
            self.changers[name] += [k for k in acts if reads[k] & ways]
        self.seeds = [k for k in acts if re.match(r"[\w.]*seed\(", ast.unparse(self.nodes[k]))]

    def definition(self, name: str) -> int | None:
        """The last class of this name. An import of someone else's may come after it."""
        classes = (k for k in self.binders.get(name, []) if any(classes_in(self.nodes[k])))
        return max(classes, default=None)

    def needed(self, names: Iterable[str]) -> list[int]:
        todo, kept = [*self.always], set[int]()
        for name in names:
            todo += self._giving(name, len(self.nodes))
        while todo:
            if (k := todo.pop()) not in kept:
                kept.add(k)
                if self.seeds and _objects_of(self.nodes[k]):
                    todo += [seed for seed in self.seeds if seed < k][-1:]
                for name, at_once in _reads(self.nodes[k]):
                    # A method looks a name up when it is called, and so finds the last one.
                    todo += self._giving(name, k if at_once else len(self.nodes))
        return sorted(kept)

    def _giving(self, name: str, end: int) -> list[int]:
        """What binds the name before `end`, and what then changes the thing that it names."""
        last, found = self.definition(name), []
        for k in reversed(self.binders.get(name, [])):
            if k < end and not (last is not None and last < min(k, end)):
                found.append(k)
                if not isinstance(self.nodes[k], _MAY_NOT_RUN):
                    break
        return found + [k for k in self.changers.get(name, []) if min(found, default=-1) < k < end]


def _objects_of(node: ast.stmt) -> set[str]:
    """The names that it gives to things which may change. An empty list is there to be filled."""
    parts = list(ast.walk(node))
    if isinstance(node, _DECLARATION):
        return {name for part in parts if isinstance(part, ast.Global) for name in part.names}
    kinds = {*map(type, parts)}
    is_data = isinstance(node, ast.Assign) and ast.Constant in kinds and ast.Call not in kinds
    return set() if is_data else binds(node)


def _ways_to(name: str, functions: list[tuple[str, set[str]]]) -> set[str]:
    """The name, and those of the functions that reach it by what they read."""
    ways = {name}
    while more := {function for function, reads in functions if reads & ways} - ways:
        ways |= more
    return ways


def _acts_unseen(node: ast.stmt, setters: set[str], imported: set[str]) -> bool:
    """Whether it may change a class, or what can be imported, without naming that."""
    if isinstance(node, ast.Expr):
        return _root(node.value) in setters or ast.unparse(node).startswith("sys.path.")
    decorators = {*map(_root, getattr(node, "decorator_list", []))}
    return bool(decorators & setters or decorators - imported)


def at_top(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of a statement that run in the module's own scope."""
    waiting = [node]
    while waiting:
        yield (part := waiting.pop())
        if not isinstance(part, _SCOPE):
            waiting += ast.iter_child_nodes(part)


def classes_in(node: ast.stmt) -> Iterator[ast.ClassDef]:
    return (part for part in at_top(node) if isinstance(part, ast.ClassDef))


def binds(node: ast.stmt) -> set[str]:
    names = set()
    for part in at_top(node):
        if isinstance(part, _DEFINITION):
            names.add(part.name)
        elif isinstance(part, ast.alias):
            names.add((part.asname or part.name).partition(".")[0])
        elif isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
            names.add(part.id)
    return names


def changes(node: ast.stmt, imported: Collection[str] = ()) -> set[str]:
    """As in `Value.exp = f`, `setattr(Value, ...)`, `RULES.append(f)` or `@add_to(Value)`."""
    changed: list[ast.AST] = []
    if isinstance(node, ast.FunctionDef) and node.decorator_list:
        changed = [part for d in [*node.decorator_list, node.args] for part in ast.walk(d)]
        return {part.id for part in changed if isinstance(part, ast.Name)} - {*imported}
    called = getattr(node.value, "func", None) if isinstance(node, ast.Expr) else None
    if isinstance(called, ast.Attribute) and _root(called) not in imported:
        changed.append(called)
    for part in at_top(node):
        if isinstance(part, ast.Call) and _root(part) == "setattr":
            changed += part.args[:1]
        elif isinstance(part, ast.Attribute | ast.Subscript) and isinstance(part.ctx, ast.Store):
            changed += [] if isinstance(node, ast.For | ast.While) else [part]
    return {*map(_root, changed)}


def _root(node: ast.AST) -> str:
    """The name that an expression starts from, as `a` in `a.b[0](c)`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _sets(function: ast.FunctionDef, classes: Collection[str]) -> bool:
    """Whether it may attach a method: it uses setattr, or assigns to an attribute of a class."""
    parts = list(ast.walk(function))
    stores = [p for p in parts if isinstance(p, ast.Attribute) and isinstance(p.ctx, ast.Store)]
    return "setattr" in map(_root, parts) or any(_root(part) in classes for part in stores)


def _reads(node: ast.stmt) -> Iterator[tuple[str, bool]]:
    """The module's names that the statement reads, and whether it does so as it is run."""
    try:
        waiting = [(symtable.symtable(ast.unparse(node), "", "exec"), True)]
    except SyntaxError:  # such as a stray `nonlocal`, which running it will report
        return
    if isinstance(node, ast.AugAssign):
        yield _root(node.target), True
    while waiting:
        table, at_once = waiting.pop()
        at_once &= table.get_type() != "function" or not isinstance(node, _DEFINITION)
        waiting += ((child, at_once) for child in table.get_children())
        for symbol in table.get_symbols():
            if symbol.is_referenced() and (symbol.is_global() or table.get_type() != "function"):
                yield symbol.get_name(), at_once
