"""The teacher's `steps.py`."""

import ast
import builtins
import dis
import math
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from ...support.errors import REAL
from ...support.files import PathLike

TEACHERS = "__is_the_teachers__"  # set among the variables of the file, and of its helpers


@dataclass(frozen=True)
class Step:
    """A part of an assignment, which earns all of its points or none.

    `check(work)` finds the student's classes and functions as attributes, such as `work.Value`.
    It returns a report of one of the checks, or True or False. It may also fail an `assert`,
    whose message is then the feedback, or raise `NotImplementedError("what is left to do")`.
    Python's and NumPy's global generators are seeded first, and what it prints is dropped.
    """

    name: str
    points: float
    check: Callable[[Any], object]

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise ValueError(f"a step begins with its name, but got {self.name!r}")
        if not isinstance(self.points, REAL) or not 0 <= self.points < math.inf:
            raise ValueError(f"{self.name!r} needs points from 0 up, but got {self.points!r}")
        if not callable(self.check):
            raise ValueError(f"{self.name!r} needs a function of the work, but got {self.check!r}")


class StepsFile(NamedTuple):
    steps: list[Step]
    words: set[str]  # every name that it may ask the work for
    read_work: Callable[[Path], dict[str, dict[str, Any]]] | None  # for answers that are no code


def load_steps(path: PathLike) -> StepsFile:
    """Run the file. Whatever is wrong with it is a ValueError that names it."""
    path = Path(path)
    if not path.is_file():
        raise ValueError(f"there is no file of steps {str(path)!r}")
    variables: dict[str, Any] = {"__name__": "steps", "__file__": str(path), TEACHERS: True}
    try:
        tree = ast.parse(path.read_bytes(), str(path))
        code = compile(tree, str(path), "exec", dont_inherit=True, optimize=0)  # with its asserts
        with _importing_from(path.resolve().parent):
            exec(code, variables)
        steps = _listed(variables.get("STEPS"))
        _check_names(code, variables)
        _check_returns(tree, steps, path)
    except (Exception, SystemExit) as error:
        raise ValueError(fault_in(path, error)) from None
    return StepsFile(steps, _words(tree), variables.get("read_work"))


def _words(tree: ast.Module) -> set[str]:
    words = {getattr(node, "attr", None) or getattr(node, "value", "") for node in ast.walk(tree)}
    return {word for word in words if isinstance(word, str)}


def copy_named_files(path: Path, folder: Path) -> None:
    """So that `np.load("ref.npy")` finds the file beside the steps, though they run in `folder`."""
    for word in _words(ast.parse(path.read_bytes())):
        if os.path.isfile(path.parent / word) and (folder / word).resolve().is_relative_to(folder):
            (folder / word).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path.parent / word, folder / word)


def fault_in(path: PathLike, error: BaseException) -> str:
    line, trace = "", error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == str(path):
            line = f", line {trace.tb_lineno}"
        trace = trace.tb_next
    kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
    return f"the steps are faulty, so nothing was checked. {path}{line}: {kind}{error}"


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Afterwards its modules are forgotten, or a student's `import engine` might get one."""
    before = {*sys.modules}
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in sys.modules.keys() - before:
            top = name.partition(".")[0]
            if top not in before and ((folder / top).is_dir() or (folder / f"{top}.py").exists()):
                vars(sys.modules.pop(name))[TEACHERS] = True


def _listed(steps: Any) -> list[Step]:
    if not (isinstance(steps, list | tuple) and {*map(type, steps)} == {Step}):
        raise ValueError("it must end with a list STEPS = [Step(name, points, function), ...]")
    names = [step.name for step in steps]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two steps are named {repeated[0]!r}")
    return [*steps]


def _check_names(code: CodeType, variables: dict[str, Any]) -> None:
    """A mistyped name would otherwise show only once a student's work gets that far."""
    known = {*variables, *vars(builtins)}
    module = None  # that the last instruction loaded
    for instruction in dis.get_instructions(code):
        if isinstance(module, ModuleType) and instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            getattr(module, instruction.argval)
        module = variables.get(instruction.argval) if instruction.opname == "LOAD_GLOBAL" else None
        if instruction.opname == "STORE_GLOBAL":
            known.add(instruction.argval)
        elif instruction.opname == "LOAD_GLOBAL" and instruction.argval not in known:
            raise ValueError(f"{code.co_name} uses {instruction.argval}, which is not defined")
        elif isinstance(instruction.argval, CodeType):
            _check_names(instruction.argval, variables)


def _check_returns(tree: ast.Module, steps: list[Step], path: Path) -> None:
    """A forgotten `return` must not pass for a verdict."""
    codes = (getattr(step.check, "__code__", None) for step in steps)
    checks = {(c.co_name, c.co_firstlineno) for c in codes if c and c.co_filename == str(path)}
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        returns = any(isinstance(part, ast.Return) and part.value for part in ast.walk(node))
        if (node.name, node.lineno) in checks and not returns:
            raise ValueError(f"{node.name} must return a report, or True after its asserts")
