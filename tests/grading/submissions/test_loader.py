"""The same engine gets the same verdict however it is handed in. These run in this process."""

import ast
import sys

import pytest
from handed_in import BAD, GOOD, notebook, write

from tinygrad_edu.grading.submissions.loader import Submission
from tinygrad_edu.grading.submissions.result import Job
from tinygrad_edu.grading.submissions.statements import read
from tinygrad_edu.grading.submissions.worker import check

BARE = GOOD.replace("import math\n", "")
NEVER = "\nraise SystemExit('this stands for training, and must not be needed')\n"
SIN = """
def sin(self):
    out = type(self)(math.sin(self.data), (self,), 'sin')
    def back(): self.grad += math.cos(self.data) * out.grad
    out._backward = back
    return out
"""
STARTER = "class Value:\n" + "".join(
    f"    def {name}(self, other=None):\n        raise NotImplementedError\n"
    for name in ("__add__", "__mul__", "exp", "sin", "cos", "backward")
)
USES_ONE = GOOD.replace("self.grad = 1.0", "self.grad = ONE")


@pytest.fixture(autouse=True)
def imports_undone(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    monkeypatch.setattr("os._exit", lambda _: pytest.fail("the script did not run whole"))
    for name in [name for name in sys.modules if name.startswith("micrograd")]:
        monkeypatch.delitem(sys.modules, name)
    yield
    for name, module in list(sys.modules.items()):
        where = f"{vars(module).get('__file__')} {vars(module).get('__path__')}" if module else ""
        if tmp_path.name in where or name.startswith("micrograd"):
            del sys.modules[name]


@pytest.fixture
def checked(tmp_path):
    def checked(files, whole=False, given=".", name=None, file=None, required=()):
        job = Job(name, file, [*required], {})
        return check(write(tmp_path, files) / given, job, patience=600 * whole)

    return checked


@pytest.mark.parametrize(
    "cells",
    [
        ["import math\nONE, ZERO = 1.0, 0.0", USES_ONE],
        ["if True:\n    import math\nelse:\n    math = None", BARE],
        ["import math", BARE, "if __name__ == '__main__':\n    import math"],
        ["from __future__ import annotations", GOOD.replace("other):", "other: Value):")],
        ["from google.colab.x import *\nimport no_such_module", GOOD, "x = input()" + NEVER],
        ["%%time\nimport math", "%%bash\nmath=3", "this is no Python", BARE],
        ["from math import *\nONE = 0\nONE += 1", USES_ONE.replace("ONE", "cos(0) * ONE")],
        ["K = {}\nK['one'] = 1.0", GOOD.replace("self.grad = 1.0", "self.grad = K['one']")],
        ["%time import math", "ONE = %time math.cos(0)", USES_ONE.replace("import math\n", "")],
        [BAD, GOOD, "%%writefile old.py\n" + BAD],
        [BAD, "%%writefile engine.py\n" + GOOD + NEVER, "from engine import Value"],
        ["%%writefile engine.py\n" + GOOD],
        [GOOD, "from micrograd.engine import Value"],
        [GOOD.replace("def exp", "def _exp"), "class Value(Value):\n    exp = Value._exp"],
        [GOOD.replace("    def backward", "def backward"), NEVER],
    ],
    ids=range(15),
)
def test_a_notebook_gives_its_last_class_and_runs_only_what_that_needs(checked, cells):
    result = checked({"n.ipynb": notebook(*cells)}, required=["exp"])
    assert result.verdict == "passed", result.report


@pytest.mark.parametrize(
    "cell",
    [
        "! pip install x\nimport math",
        "!./setup.sh\nimport math",
        "files = !ls\nimport math",
        "?math.exp\nimport math\nmath.exp??",
        "  import math\n  x = 1",
        "!echo it's \\\n  (long\nimport math",
        "%matplotlib inline\nimport math\nx = (7\n% 2)",
        "try:\n    import math\nexcept ImportError:\n    %pip install x",
        ">>> import math\n>>> if math:\n...     x = 1",
        "In [1]: import math",
        "import math\nx = [1]\nx[0]?",
        "import math\nd = {}\nd['a'] = !echo 1",
    ],
)
def test_a_cell_is_read_as_ipython_reads_it(tmp_path, cell):
    def python(tree):
        parts = (ast.unparse(p) for p in ast.walk(tree) if isinstance(p, ast.Import | ast.Assign))
        return [part for part in parts if "get_ipython" not in part]

    transformer = pytest.importorskip("IPython.core.inputtransformer2").TransformerManager()
    statements = read(write(tmp_path, {"n.ipynb": notebook(cell)}) / "n.ipynb")
    ours = python(ast.Module([statement.node for statement in statements], []))
    assert ours == python(ast.parse(transformer.transform_cell(cell))) and "import math" in ours


@pytest.mark.parametrize(
    "attaching",
    [
        "Value.sin = sin",
        "for f in [sin]:\n    setattr(Value, f.__name__, f)",
        "def attach():\n    Value.sin = sin\nattach()",
        "def method(f):\n    setattr(Value, f.__name__, f)\n@method" + SIN,
    ],
)
def test_a_slice_keeps_the_methods_that_are_attached_later(checked, attaching):
    result = checked({"e.py": f"{GOOD}{NEVER}{SIN}{attaching}"}, required=["sin"])
    assert result.verdict == "passed"
    assert f"Skipped: lines 2, {len(GOOD.splitlines()) + 1}" in " ".join(result.report.split())


def test_a_slice_runs_no_training(checked, tmp_path):
    trains = f"def train():\n    W.data = open({str(tmp_path / 'ran')!r}, 'w')\ntrain()"
    loop = "for out in [train()]:\n    Value.steps = x = isinstance(out, Value)"
    assert checked({"n.ipynb": notebook(GOOD, trains, loop)}).verdict == "passed"
    assert not (tmp_path / "ran").exists()


FOLDERS = {
    "files that import each other": {
        "g/__init__.py": "from .engine import Value",
        "g/engine.py": GOOD + "\n    def sin(self): return ops.sin(self)\nfrom g import ops",
        "g/ops.py": "import math\nfrom .engine import Value" + SIN.replace("type(self)", "Value"),
    },
    "a file that attaches an op": {
        "g/__init__.py": "from . import engine, ops",
        "g/engine.py": GOOD,
        "g/ops.py": f"import math\nfrom g.engine import Value{SIN}Value.sin = sin",
    },
    "under src": {
        "src/g/__init__.py": "",
        "src/g/consts.py": "ONE = 1.0",
        "src/g/engine.py": f"from g.consts import *\n{USES_ONE}{SIN}Value.sin = sin",
    },
    "named as an installed package": {
        "micrograd/__init__.py": "",
        "micrograd/consts.py": "ONE = 1.0",
        "micrograd/engine.py": f"from micrograd.consts import ONE\n{USES_ONE}{SIN}Value.sin = sin",
    },
    "an odd name, and an annotation for another Python": {
        "hw 1.v2/my engine.py": GOOD.replace("other):", "other: Value):") + SIN + "Value.sin = sin"
    },
}


@pytest.mark.parametrize("way", ["whole", "sliced", "one file"])
@pytest.mark.parametrize("folder", FOLDERS)
def test_a_package_sees_its_own_classes(checked, folder, way):
    engine = next(name for name in FOLDERS[folder] if "engine" in name)
    given = engine if way == "one file" else "."
    result = checked(FOLDERS[folder], way != "sliced", given, required=["sin"])
    assert result.verdict == "passed" and "engine.py: no bug" in result.report, result.report


@pytest.mark.parametrize(
    ("files", "title"),
    [
        ({"starter.py": STARTER, "mine.ipynb": notebook(BAD)}, "Value in mine.ipynb"),
        ({"a.py": BAD, "b.py": BAD.replace("def relu", "def _relu")}, "Value in a.py"),
        ({"a.py": BAD, "b.py": GOOD, "nn.py": "from a import Value"}, "Value in a.py"),
        ({"g/a.py": BAD, "g/nn.py": "from . import a", "b.ipynb": notebook(GOOD)}, "Value in g/a"),
        ({"a.py": BAD, "b.ipynb": notebook(GOOD + SIN + "Value.sin = sin")}, "Value in a.py"),
        ({"a.py": BAD.replace("Value", "T") + "\nclass Op:\n def backward(s): 1"}, "T in a.py"),
        ({"a.py": BAD.replace("Value", "value"), "b.py": "def backward(): 1"}, "value in a.py"),
    ],
)
def test_the_most_complete_engine_is_checked_and_named(checked, files, title):
    result = checked(files)
    assert result.report.startswith(title) and result.summary == "overwrites in exp"


def test_the_report_names_what_it_did_not_check_and_a_pattern_chooses(checked):
    files = {"a.py": BAD + "\nclass MLP: pass", "b/engine.py": BAD}
    report = " ".join(checked(files).report.split())
    assert "not tried: Value in b/engine.py" in report and "other classes: MLP" in report


@pytest.mark.parametrize(
    "files",
    [
        {"engine.py": GOOD, "engine_old.py": BAD},
        {"engine.py": BAD, "tests/reference.py": GOOD + SIN + "Value.sin = sin"},
        {"hw.ipynb": notebook(BAD), "lecture/engine.py": GOOD},
        {"hw.ipynb": notebook(GOOD), "Untitled.ipynb": notebook(BAD)},
        {"hw.py": BAD, "lecture/engine.py": GOOD, "lecture/nn.py": "from .engine import Value"},
        {"a.py": GOOD, "b.py": BAD, "test.py": "import a, b"},
    ],
    ids=range(6),
)
def test_no_guess_decides_between_engines_that_differ(checked, files):
    result = checked(files)
    assert result.verdict == "error"
    assert all(words in result.summary for words in [*[*files][:2], "--file"])


def test_an_earlier_stage_that_lacks_a_required_op_is_no_rival(checked):
    files = {"part1.py": BAD, "part2.py": GOOD + SIN + "Value.sin = sin"}
    assert checked(files, required=["sin"]).verdict == "passed"


def test_a_slash_chooses_the_file_at_the_top(checked):
    assert checked({"e.py": GOOD, "backup/e.py": BAD}, file="/e.py").verdict == "passed"


def test_a_pattern_chooses_the_file(checked):
    assert checked({"a.py": BAD, "b/Engine.py": GOOD}, file="engine*").verdict == "passed"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"e.py": "import micrograd.engine as m\nclass Value(m.Value): pass"}, "no op of its own"),
        ({"e.py": GOOD.encode("utf-16"), "starter.py": STARTER}, "UTF-16"),
        ({"e.py": "class Value(:"}, "e.py, line 1"),
        ({"e.py": GOOD + "\n    def sin(:", "old.py": GOOD}, "SyntaxError"),
        ({"n.ipynb": notebook(GOOD, "class Value:\n  def (")}, "code cell 2"),
        ({"n.ipynb": notebook(GOOD)[:-9]}, "cut short"),
        ({"n.ipynb": notebook("from absent import ONE", USES_ONE)}, "No module named 'absent'"),
        ({"n.ipynb": notebook("from absent import *", USES_ONE)}, "No module named 'absent'"),
        ({"n.ipynb": notebook("import math\npip install x", BARE)}, "code cell 1"),
        ({"n.ipynb": notebook("%run absent.py", USES_ONE)}, "No module named 'absent'"),
        ({"e.py": "class MLP: pass"}, "no class Value. It has MLP"),
    ],
)
def test_trouble_in_loading_is_not_the_students_bug(checked, files, words):
    result = checked(files)
    assert result.verdict == "error" and words in result.summary


def test_a_name_that_the_notebook_never_had_is_the_students_bug(checked):
    assert checked({"n.ipynb": notebook(BARE)}).summary.startswith("raises in exp")


def test_other_classes_come_from_any_file_and_use_the_same_engine(tmp_path):
    network = "from engine import Value\nclass Neuron:\n    def __init__(s): s.w = Value(1.0)"
    write(tmp_path, {"engine.py": GOOD + NEVER, "nn.ipynb": notebook(network, NEVER)})
    submission = Submission(tmp_path, sorted(tmp_path.iterdir()))
    Value, Neuron = map(submission.load, submission.classes)
    assert type(Neuron().w) is Value
