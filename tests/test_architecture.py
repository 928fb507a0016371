import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import tinygrad_edu

PACKAGE = Path(tinygrad_edu.__file__).parent
# Each module of the core may import those before it.
CORE = ["text", "files", "errors", "rules", "engine", "arrays", "ops", "graph", "activations"]
CORE += ["weights", "nn", "losses", "optim", "example"]
MAY_IMPORT = {
    **{name: set(CORE[:k]) for k, name in enumerate(CORE)},
    "check": {*CORE},
    "tape": {*CORE},
    "data": {*CORE},
    "explain": {*CORE, "check"},
    "train": {*CORE, "tape"},
    "draw": {*CORE, "explain"},
    "page": {*CORE, "explain", "draw", "tape", "train", "data"},
    "cli": {*CORE, "check", "explain", "draw", "train", "data", "page"},
}


def imports(node, package, in_function=False):
    """(part of the package, whether inside a function) for each import that runs."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        for alias in node.names:
            top, part, *_ = f"{module}.{alias.name}".split(".")
            if top == "tinygrad_edu":
                yield part, in_function
    for child in ast.iter_child_nodes(node):
        yield from imports(child, package, in_function or isinstance(node, ast.FunctionDef))


def test_imports_point_one_way_but_for_two_inside_methods():
    against = set()
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        if not parts[0].startswith("__"):
            package = ".".join(["tinygrad_edu", *parts[:-1]])
            for target, in_function in imports(ast.parse(path.read_text("utf-8")), package):
                if target != parts[0] and target not in MAY_IMPORT[parts[0]]:
                    against.add((parts[0], target, in_function))
    assert against == {("nn", "tape", True), ("explain", "draw", True)}


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, tinygrad_edu; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "tinygrad_edu.engine" in loaded
    assert not {"numba", "matplotlib", "pygraphviz"} & set(loaded)
