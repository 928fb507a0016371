import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import tinygrad_edu

PACKAGE = Path(tinygrad_edu.__file__).parent
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}
# Each part of the core may import those before it.
CORE = ["support", "rules", "guards", "engine", "autodiff", "optim", "tape", "nn", "losses"]
READERS = {*CORE, "foreign", "layerwise"}
MAY_IMPORT = {
    **{name: set(CORE[:k]) for k, name in enumerate(CORE)},
    "moved": {*CORE, "foreign"},
    "foreign": {*CORE},
    "layerwise": {*CORE, "foreign"},
    "check": {*READERS},
    "grading": {*READERS, "check"},
    "data": {*READERS},
    "train": {*READERS},
    "explain": {*READERS, "check", "train"},
    "draw": {*READERS, "check", "grading", "explain"},
    "plot": {*READERS, "grading", "draw", "train"},
    "page": {*READERS, "check", "explain", "draw", "train", "data"},
    "course": {*CORE},
    "cli": {*READERS, "course", "check", "grading", "explain", "draw", "train", "data", "page"},
}


def imports(module):
    """The package's modules that this one imports, wherever the statement stands."""
    path = FILES[module]
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in FILES)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names if source in FILES else ():
                yield f"{source}.{alias.name}" if f"{source}.{alias.name}" in FILES else source


def test_there_is_no_import_circle():
    sorter = TopologicalSorter({module: set(imports(module)) for module in FILES})
    order = list(sorter.static_order())  # raises on a circle, and names it
    assert order.index("tinygrad_edu.engine") < order.index("tinygrad_edu.nn.layers")


def test_parts_import_only_what_lies_before_them():
    against = set()
    for module in FILES.keys() - {"tinygrad_edu", "tinygrad_edu.__main__"}:
        part = module.split(".")[1]
        allowed = {part, *MAY_IMPORT[part]}
        against |= {
            (module, m) for m in imports(module) if m.partition(".")[2].split(".")[0] not in allowed
        }
    assert against == set()


def test_few_modules_lie_loose():
    assert len(list(PACKAGE.glob("*.py"))) <= 8


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, tinygrad_edu; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "tinygrad_edu.engine" in loaded
    assert not {"numba", "matplotlib", "pygraphviz"} & set(loaded)
