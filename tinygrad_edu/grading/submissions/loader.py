"""Run a submission's files as modules: a script whole, and otherwise only what is asked for.

A sliced module starts empty, and runs the statements for a name when that name is first wanted.
Each file is run once, under whatever names it is imported, so that all see the same classes.
"""

import __future__

import ast
import builtins
import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from ...foreign.errors import describe
from ...foreign.spelling import BACKWARD
from ...support.text import listing, printable
from .classes import Found, classes_of
from .slicer import Slicer, changes
from .statements import READERS, Statement, Unreadable, modules_named, read

_TOP = "submission"  # the package that the root stands for, so that `from . import ops` works
_LAZY_ANNOTATIONS = __future__.annotations.compiler_flag


class NotLoaded(BaseException):
    """Their code needs a name that we could not give it. No check may take that for a bug."""


def opened(path: Path, pattern: str | None, patience: float, backward: str = "") -> "Submission":
    """A folder, of which `pattern` chooses files, or one file with the modules beside it."""
    if path.is_dir():
        paths = sorted(p for p in path.rglob("*") if p.suffix.lower() in READERS and p.is_file())
        submission = Submission(path, paths, patience, backward)
        submission.choose(pattern)
        return submission
    named = {name for statement in read(path) for name in modules_named(statement.node)}
    root, paths = path.parent, [path, *(path.parent / f"{name}.py" for name in sorted(named))]
    while (root / "__init__.py").exists() and (root.parent / "__init__.py").exists():
        root = root.parent
    submission = Submission(root, filter(Path.is_file, paths), patience, backward)
    submission.chosen = [path]
    return submission


class Submission(Loader):
    """The code under `root`, of which `paths` are searched for classes.

    With `patience`, scripts are run whole. If one then fails, or takes more than so many seconds,
    this process ends at once, and whoever started it tries again with none.
    """

    def __init__(
        self, root: Path, paths: Iterable[Path], patience: float = 0, backward: str = ""
    ) -> None:
        self.root, self.patience, self.backward = root, patience, backward
        self.keeps_state = False  # whether objects are wanted as their code leaves them
        self.loaded: set[str] = set()  # the names of the classes that were asked for
        self.files: dict[Path, list[Statement]] = {}
        self.problems: dict[Path, str] = {}  # the files that could not be read
        for path in paths:
            try:
                self.files[path] = read(path)
            except (Unreadable, ValueError, RecursionError) as error:
                self.problems[path] = str(error)
        self.classes = classes_of(self.files)
        self.modules: dict[Path, _Module] = {}
        self.chosen = [*self.files, *self.problems]  # the files that the teacher means
        self._named: dict[str, Path] = {}
        self._folders: set[Path] = set()  # those of sys.path in which their modules lie
        sys.meta_path.insert(0, self)

    def choose(self, pattern: str | None) -> None:
        glob = (pattern or "*").lower()
        glob = glob if glob[0] == "/" else f"*/{glob}"
        self.chosen = [p for p in self.chosen if fnmatch(f"/{self.shown(p).lower()}", glob)]
        if not self.chosen:
            wanted = f"file like {pattern}" if pattern else ".py or .ipynb file"
            raise Unreadable(f"it has no {wanted}")

    def load(self, found: Found) -> Any:
        """Any of `classes`. Those of one submission fit together, as they do for the student."""
        name, folder = _TOP, self.root
        self._named[name] = folder
        for part in found.path.relative_to(self.root).parts:
            self._search_in(folder)
            stem = Path(part).stem if (folder := folder / part).is_file() else part
            name += "." + re.sub(r"\W", "_", stem)
            while self._named.setdefault(name, folder) != folder:  # a notebook beside its script
                name += "_"
        self.loaded.add(found.name)
        with self._patiently():
            import_module(name)
            return self.modules[found.path].load(found.name)

    def shown(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def title(self, found: Found) -> str:
        return f"{found.name} in {printable(self.shown(found.path), 80)}"

    def _search_in(self, folder: Path) -> None:
        """Their packages come before installed ones, but a module within a package does not.

        The root is the exception, since a stray __init__.py there is common.
        """
        package = (folder / "__init__.py").exists()
        sys.path.insert(0, str(folder.parent if package else folder))
        sys.path.insert(1 if folder == self.root else len(sys.path), str(folder))
        self._folders |= {folder, Path(sys.path[0])}

    @contextmanager
    def _patiently(self) -> Iterator[None]:
        timer = threading.Timer(self.patience, os._exit, [1])
        if self.patience and any(path.suffix.lower() == ".py" for path in self.files):
            timer.start()
        try:
            yield
        finally:
            timer.cancel()

    # What Python's import system asks of a finder and a loader.

    def find_spec(self, name: str, where: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        if not (path := self._named.get(name)):
            spec = PathFinder.find_spec(name, where)
            origin = Path(spec.origin if spec and spec.origin else "")
            path = origin.parent if origin.name == "__init__.py" else origin
            home = Path(*path.parts[: -1 - name.count(".")])
            if origin.suffix != ".py" or name in sys.builtin_module_names:
                return None
            if not name.startswith(f"{_TOP}.") and home not in self._folders:
                return None
        spec = ModuleSpec(name, self, origin=str(path / "__init__.py" if path.is_dir() else path))
        spec.submodule_search_locations = [str(path)] if path.is_dir() else None
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        known = self.modules.get(Path(spec.origin or ""))
        return known.module if known else None

    def exec_module(self, module: ModuleType) -> None:
        path = Path(getattr(module.__spec__, "origin", ""))
        if path in self.modules or not path.exists():
            return
        if path not in self.files:
            self.files[path] = read(path)
        self.modules[path] = made = _Module(module, self.files[path], self)
        if self.patience and path.suffix.lower() == ".py":
            made.run_whole()
        else:
            made.start_sliced()

    def extenders(self) -> set[str]:
        """The files that attach something to a class of another file."""
        return {path.stem for path, statements in self.files.items() if self.extended(statements)}

    def extended(self, statements: Sequence[Statement]) -> set[str]:
        own = {getattr(statement.node, "name", "") for statement in statements}
        changed = {name for statement in statements for name in changes(statement.node)}
        return (changed - own) & {found.name for found in self.classes}


class _Module:
    def __init__(self, module: ModuleType, statements: list[Statement], owner: Submission) -> None:
        self.module, self.statements, self.owner = module, statements, owner
        self.done: set[int] = set()
        self.failures: dict[int, str] = {}
        self.classes: dict[str, Any] = {}  # as they were defined, whatever takes their name later
        self.slicer: Slicer | None = None
        futures = (s.node for s in statements if getattr(s.node, "module", "") == "__future__")
        self.flags = _LAZY_ANNOTATIONS if any(futures) else 0

    def run_whole(self) -> None:
        for k in range(len(self.statements)):
            if not self._run(k):
                os._exit(1)

    def start_sliced(self) -> None:
        classes = {found.name for found in self.owner.classes}
        self.slicer = Slicer(self.statements, classes, self.owner.extenders())
        if self.owner.keeps_state:
            self.slicer.keep_state()
        vars(self.module).update(__getattr__=self._attribute, __builtins__=_Builtins(self))
        self._need(self.owner.extended(self.statements))

    def load(self, name: str) -> Any:
        if self.slicer:  # backward may be a function beside the class
            functions = (s.node for s in self.statements if isinstance(s.node, ast.FunctionDef))
            named = self.owner.backward
            self._need([name, *(f.name for f in functions if _may_be_backward(f, named))])
        if why := self.why_not(name):
            raise Unreadable(why)
        variables = vars(self.module)
        if name not in self.classes and name not in variables:
            raise Unreadable(f"it defines no {name} when it is imported")
        variables[name] = self.classes.get(name) or variables[name]
        return variables[name]

    def why_not(self, name: str) -> str:
        """The failure of the statement that should have given this name, if there was one."""
        if not self.slicer:
            return ""
        last = self.slicer.definition(name)
        binders = self.slicer.binders.get(name, []) if last is None else [last]
        unread = [s.error for s in self.statements if s.error and name in s.words]
        if unread and not binders:
            return describe(unread[-1])
        return next((self.failures[k] for k in binders[::-1] if k in self.failures), "")

    def skipped(self) -> str:
        """The places that were not run, or failed."""
        ran = self.done - self.failures.keys()
        left = [s for k, s in enumerate(self.statements) if k not in ran]
        places = listing({s.cell or s.node.lineno: 0 for s in left}, 12)
        return places and f"{'code cells' if left[0].cell else 'lines'} {places}"

    def _attribute(self, name: str) -> Any:
        variables = vars(self.module)
        if name == "__all__":  # for `import *`: whatever another file has a use for
            others = (m for m in self.owner.modules.values() if m is not self)
            parts = (p for m in others for s in m.statements for p in ast.walk(s.node))
            self._need({part.id for part in parts if isinstance(part, ast.Name)})
            return [name for name in variables if not name.startswith("_")]
        if not name.startswith("__"):
            self._need([name])
        if name not in variables:
            raise AttributeError(self.why_not(name) or f"{self.module.__name__} has no {name}")
        return variables[name]

    def _need(self, names: Iterable[str]) -> None:
        for k in self.slicer.needed(names) if self.slicer else ():
            if k not in self.done:
                self._run(k)

    def _run(self, k: int, flags: int = 0) -> bool:
        statement, variables = self.statements[k], vars(self.module)
        self.done.add(k)
        try:
            if statement.error:
                raise statement.error
            tree = ast.Module([statement.node], [])
            exec(compile(tree, statement.origin, "exec", self.flags | flags, True), variables)
        except BaseException as error:  # sys.exit() too
            if not flags and isinstance(statement.node, ast.ClassDef | ast.FunctionDef):
                return self._run(k, _LAZY_ANNOTATIONS)  # they may have been for another Python
            self.failures[k] = str(error) if isinstance(error, NotLoaded) else describe(error)
            return False
        if isinstance(statement.node, ast.ClassDef):
            self.classes[statement.node.name] = variables[statement.node.name]
        return True


def _may_be_backward(function: ast.FunctionDef, named: str) -> bool:
    return function.name == named or bool(BACKWARD.search(function.name) and function.args.args)


class _Builtins(dict[str, Any]):
    """Python looks here last for a name. If the file does bind that name, the fault is ours."""

    def __init__(self, module: _Module) -> None:
        super().__init__(vars(builtins), display=print)  # which a notebook has without an import
        self.module = module

    def __missing__(self, name: str) -> Any:
        why = self.module.why_not(name) or self.module.why_not("*")
        if why or (self.module.slicer and name in self.module.slicer.binders):
            raise NotLoaded(f"it needs {name}, which could not be loaded. {why}".strip())
        raise KeyError(name)
