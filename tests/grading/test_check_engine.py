"""check_engine, by mutation: bugs of each kind are planted in engines of six styles."""

import contextlib
import io
import itertools
import random
import re
import runpy
import sys
from pathlib import Path

import pytest
from engines import BUGS, KINDS, OPS, STYLES, engine, source
from micrograd.engine import Value as Micrograd

import tinygrad_edu as tg
from tinygrad_edu import check_engine

each_style = pytest.mark.parametrize("style", STYLES)


def named(report):
    return [(slip.kind, slip.op) for slip in report.slips]


def is_about(bug, kind, op):
    place = "backward" if bug[0] == "order" else bug[1]
    return kind == KINDS.get(bug[0], bug[0]) and (place == op or place == "all" and op in OPS)


def assert_evidence_holds(report, Value):
    """Paste each slip's lines after the student's code, and compare with what the report says."""
    for slip in (slip for slip in report.slips if slip.code):
        theirs = Value.__init__.__globals__ | {Value.__name__: Value}
        try:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(slip.code, theirs)
        except Exception as error:
            assert slip.evidence.startswith(f"{type(error).__name__}: {error}"), slip
            continue
        shown = printed.getvalue().replace("[", "").replace("]", "").split()
        if slip.kind == "raises":
            assert f"the result is {shown[0]}," in slip.evidence, slip
        elif "another run may give other numbers" not in slip.evidence:
            said = re.findall(r"is (?:a )?(\S+), but should be (\S+)\.", slip.evidence)
            for word, (got, right) in zip(shown, said, strict=True):
                got = got.replace("−", "-")
                assert word == got or float(word) == pytest.approx(float(got), 1e-5), slip
                assert got != right.replace("−", "-") and "+=" not in str(slip)


def edited(*changes, style="micrograd", bugs=()):
    text, variables = source(style, *bugs), {}
    for old, new in zip(changes[::2], changes[1::2]):
        assert old in text
        text = text.replace(old, new)
    exec(text, variables)
    return variables["Value"]


@each_style
def test_a_correct_engine_gets_no_alarm_and_is_not_changed(style):
    Value = engine(style)
    before, report = dict(vars(Value)), check_engine(Value)
    assert report.ok and report and dict(vars(Value)) == before
    statuses = {row.op: row.status for row in report.rows}
    assert {statuses[op] for op in [*OPS, "backward", "-", "/", "neg", "sigmoid"]} == {"ok"}
    assert statuses["sin"] == "missing"


def test_engines_that_others_wrote_get_no_alarm():
    assert check_engine(tg.Value).notes == [] and check_engine(tg.Value, require=["sin", "abs"]).ok
    report = check_engine(Micrograd)
    assert report.ok and "recursion" in str(report) and "second backward" in str(report)
    torch = pytest.importorskip("torch")
    assert check_engine(lambda x: torch.tensor(x, requires_grad=True), require="tanh,log").ok


def test_an_engine_that_pushes_each_share_down_every_path_is_right():
    class Node:
        def __init__(self, number, links=()):
            self.number, self.slope, self.links = number, 0, links

        def __add__(self, other):
            return Node(self.number + other.number, [(1, self), (1, other)])

        def __mul__(self, other):
            return Node(self.number * other.number, [(other.number, self), (self.number, other)])

        def push(self, share):
            self.slope += share
            for slope, parent in self.links:
                parent.push(slope * share)

    with pytest.raises(TypeError, match='data, value, val, v.*data="'):
        check_engine(Node)
    report = check_engine(Node, data="number", grad="slope", backward="push")
    assert report.ok and "+ (lacks a + 2, 2 + a)" in str(report)


@each_style
def test_a_single_bug_is_named_first_and_nothing_else_is_blamed(style):
    for bug in BUGS:
        found = named(report := check_engine(engine(style, bug)))
        assert found and all(is_about(bug, *slip) for slip in found), (bug, found)
        assert_evidence_holds(report, engine(style, bug))


def test_of_two_bugs_one_is_always_named_and_hardly_anything_else_is():
    pairs = [(a, b) for a, b in itertools.combinations(BUGS, 2) if not a[0] == b[0] == "order"]
    rng, both, strays, n = random.Random(0), 0, [], 360
    for style, bugs in zip(itertools.cycle(STYLES), rng.sample(pairs, n)):
        found = named(check_engine(engine(style, *bugs)))
        caught = [any(is_about(bug, *slip) for slip in found) for bug in bugs]
        assert any(caught), (style, bugs, found)
        both += all(caught)
        if not all(any(is_about(bug, *slip) for bug in bugs) for slip in found):
            strays.append((style, bugs, found))
    print(f"both named at once: {both} of {n}; something else blamed: {len(strays)}")
    assert both >= 0.9 * n and strays == []


def test_the_root_cause_comes_first_and_a_notebook_draws_it():
    report = check_engine(engine("micrograd", ("derivative", "tanh"), ("seed", "backward")))
    assert named(report) == [("seed", "backward"), ("derivative", "tanh")]
    assert report._repr_html_().count("<img") == 2
    picture = tg.support.text.picture_of(report.slips[1].picture)
    assert "grad should be 0.786" in picture.source


def test_a_crash_shows_the_students_line(tmp_path):
    path, variables = tmp_path / "mine.py", {}
    path.write_text(source("micrograd", ("raises", "exp")))
    exec(compile(path.read_text(), path, "exec"), variables)
    assert "v = math.exp(x) + oops" in str(check_engine(variables["Value"]))


def test_what_is_missing_is_a_bug_only_if_it_is_required():
    assert named(check_engine(Micrograd, require=["tanh", "add", "exp"])) == [
        ("missing", "tanh"), ("missing", "exp"),
    ]  # fmt: skip
    with pytest.raises(ValueError, match="'tahn'.*tanh"):
        check_engine(Micrograd, require=["tahn"])
    with pytest.raises(TypeError, match="class itself"):
        check_engine(Micrograd(1))


def test_a_crash_in_backward_is_not_put_down_to_the_ops():
    assert named(check_engine(edited("for out in order", "for out in ordr"))) == [
        ("raises", "backward")
    ]


def test_an_op_that_cannot_take_the_number_that_another_gives_it_is_the_one_blamed():
    wrap = "def __mul__(self, other):\n        x = float(self.data)\n        other = "
    assert named(check_engine(edited(wrap, wrap[:-8] + "_ = "))) == [("raises", "*")]


def test_nodes_that_are_told_apart_by_their_numbers_are_found_out():
    Value = edited("id(n)", "n.data")
    assert named(check_engine(Value)) == [("order", "backward")]


def test_the_exercise_starts_with_everything_missing_and_follows_the_first_step():
    exercise = runpy.run_path(Path(__file__).parents[2] / "examples/exercise/week1/exercise.py")
    report = check_engine(Value := exercise["Value"], require=["+", "*"])
    assert (
        {slip.kind for slip in report.slips} == {row.status for row in report.rows} == {"missing"}
    )
    Value.__add__ = lambda a, b: Value(a.data + b.data, (a, b), "+")
    Value.__mul__ = lambda a, b: Value(a.data + b.data, (a, b), "*")
    report = check_engine(Value)
    assert named(report) == [("value", "*"), ("missing", "backward")]
    assert ("+", "unchecked") in [row[:2] for row in report.rows]


@pytest.mark.parametrize("op", OPS)
def test_an_op_that_forgets_a_parent_is_named(op):
    report = check_engine(engine("micrograd", ("orphan", op)))
    assert named(report) == [("derivative", op)] and "does not remember" in str(report)
    report = check_engine(edited("_prev", "unheard_of", bugs=[("orphan", op)]))
    assert named(report) == [("derivative", op)] and "Either" in str(report)


SEED = "self.grad = 1.0"


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        (["out._backward = back", "self._backward = back"], "derivative", "attached to an operand"),
        (["out._backward = back", "out._backward = back()"], "raises", "result is None"),
        (["data, 0.0", "data, 1.0"], "seed", "new node's gradient"),
        ([SEED, "self.grad = self.data"], "seed", "wrong gradient"),
        (["out._backward()", "out._backward"], "order", "not run"),
        ([SEED, "", "out._backward()", f"out._backward()\n        {SEED}"], "order", "not run"),
        (
            ["backward(self):", "backward(self, old=[]):", "[], set()", "old, set()"],
            "order",
            "earlier",
        ),
        (["class Value:", "class Value:\n    def __eq__(a, b): return a is b"], "raises", "hash"),
        (["out._backward()", "out._backward(); [p.backward() for p in parents(out)]"],
         "seed", "every node"),
        (["visit(p)", "visit(p.oops)"], "raises", "In backward"),
        (["(v) * out.grad", "Value(v) * out.grad"], "derivative", "gradient is a Value, not a"),
        (["out._backward()", "out._backward(); [p._backward() for p in parents(out)]"],
         "order", "twice"),
        (["set(parents)", "[*{p.data: p for p in parents}.values()]"], "order", "right order"),
        (["out._backward = back", "self._backward = back", "._backward", ".unheard_of"],
         "derivative", "attached to an operand"),
        (["data, 0.0", "dta, 0.0"], "raises", "In Value"),
    ],
)  # fmt: skip
def test_one_cause_is_one_bug_however_many_ops_it_spoils(changes, kind, words):
    report = check_engine(edited(*changes))
    assert {slip.kind for slip in report.slips} == {kind}
    assert "1 bug found" in str(report) and words in str(report)
    assert_evidence_holds(report, edited(*changes))


def test_an_engine_that_must_be_asked_for_gradients_is_asked():
    torch = pytest.importorskip("torch")
    assert check_engine(torch.tensor).ok
    assert check_engine(torch.Tensor, arrays=False).ok  # which takes no such keyword


def test_an_engine_that_takes_no_plain_number_only_lacks_it_on_either_side():
    class Value(engine("micrograd")):
        def __add__(self, other):
            return super().__add__(other) if other.data is not None else None

        def __radd__(self, other):
            return self + other

    rows = {row.op: row[1:] for row in check_engine(Value).rows}
    assert rows["+"] == ("ok", "lacks a + 2, 2 + a")


FREE = "    def backward(self):", "def backward(self):"
NAMED = "__add__", "add", "__mul__", "mul", "__radd__, __rmul__ =", "_, _ ="
ASKING = [
    "op=''):", "op='', requires_grad=False):\n        self.requires_grad = requires_grad",
    "return out", "out.requires_grad = any(p.requires_grad for p in out._prev); return out",
    "out._backward()", "out.requires_grad and out._backward()",
]  # fmt: skip
CLIPS = "out._backward()", "out.grad = max(-1.0, min(1.0, out.grad)); out._backward()"
FREES = "out._backward()\n        for out in order: out._backward = lambda: None"
ARRAYS = [
    "data, 0.0", "data, np.zeros(data.shape)", "float(self.data)", "self.data[0]",
    "float(other.data)", "other.data[0]", "Value(v,", "Value(np.array([v]),",
    "Value(other)", "Value(np.array([other]))",
]  # fmt: skip
HABITS = {
    "a free backward": FREE,
    "another name for backward": ("def backward", "def run_backprop"),
    "backward as one step": (
        "def backward(self):", "def backward(self): self._backward()\n    def backprop(self):",
        "out._backward()", "out.backward()",
    ),
    "private names": (".grad", "._grad", ".data", "._value"),
    "ReLU": ("def relu", "def ReLU"),
    "named ops": (*NAMED, "def __neg__", "def _a", "def __sub__", "def _b", "def __rsub__",
                  "def _c", "def __truediv__", "def _d", "def __rtruediv__", "def _e",
                  "def sigmoid", "def _f"),
    "requires_grad": ASKING,
    "clipping": CLIPS,
    "freeing the graph": ("out._backward()", FREES),
    "borrowed attributes": (
        "class Value:", "class Value:\n    def __getattr__(a, name): return getattr(1.0, name)",
    ),
    "only arrays": ARRAYS,
}  # fmt: skip


@pytest.mark.parametrize("habit", HABITS)
def test_an_unusual_habit_is_no_bug_and_hides_none(habit):
    assert check_engine(edited(*HABITS[habit]), require="+,*,**,exp,relu").ok
    for bug in ("overwrites", "*"), ("derivative", "relu"), ("order", "every path"):
        Value = edited(*HABITS[habit], bugs=[bug])
        report = check_engine(Value)
        assert report.slips and all(is_about(bug, *slip) for slip in named(report)), report
        assert_evidence_holds(report, Value)


def test_a_check_draws_none_of_the_students_random_numbers():
    before = random.getstate()
    assert check_engine(edited("op=''):", "op=''):\n        __import__('random').random()")).ok
    assert random.getstate() == before


def test_the_report_says_what_it_left_out():
    assert "clips at ±1" in str(check_engine(edited(*CLIPS)))
    assert "not tried: arrays" in str(check_engine(edited(*ARRAYS)))
    for change in ("log(self)", "log(self, base)"), ("math.log(x)", "__import__('absent').log(x)"):
        report = check_engine(edited(*change))
        assert report.ok and ("log", "unchecked") in [row[:2] for row in report.rows]
        assert named(check_engine(edited(*change), require=["log"])) == [("unchecked", "")]


def test_a_result_that_asks_only_its_left_operand_about_gradients_is_named():
    Value = edited(*ASKING, "any(p.requires_grad for p in out._prev)", "self.requires_grad")
    report = check_engine(Value)
    assert named(report) == [("derivative", "+"), ("derivative", "*")]
    assert_evidence_holds(report, Value)


def test_an_op_that_inherits_a_bug_in_its_second_operand_is_not_called_right():
    Value = edited("def __rtruediv__", "def _unused", bugs=[("overwrites", "**")])
    assert ("/", "unchecked") in [row[:2] for row in check_engine(Value).rows]


def test_slopes_that_are_kept_by_operand_are_found_out_when_one_node_is_both():
    Value = engine("pairs")

    def subtract(a, b):
        slopes = {a: 1.0, b: -1.0}
        return Value(a.value - b.value, [(a, slopes[a]), (b, slopes[b])], "+")

    Value.__sub__ = subtract
    assert named(check_engine(Value)) == [("overwrites", "-")]


def test_a_relu_that_wipes_the_gradient_when_it_is_off_is_named():
    step = "self.grad += (float(x > 0)) * out.grad"
    report = check_engine(Value := edited(step, "self.grad = self.grad + out.grad if x > 0 else 0"))
    assert [(slip.kind, slip.op) for slip in report.slips] == [("overwrites", "relu")]
    assert_evidence_holds(report, Value)


def test_an_op_that_keeps_its_numbers_in_one_place_for_all_calls_is_named():
    changes = "y = other\n", "y = Value.y = other\n", "(y * x ** (y - 1))"
    report = check_engine(Value := edited(*changes, "(Value.y * x ** (Value.y - 1))"))
    assert [slip.headline for slip in report.slips] == ["In **, one call disturbs another."]
    assert_evidence_holds(report, Value)


def test_a_backward_whose_order_cannot_be_tried_is_no_pass():
    class V:
        def __init__(self, data, parent=None):
            self.data, self.grad, self.parent = data, 0.0, parent

        def __neg__(self):
            return V(-self.data, self)

        def backward(self, share=1.0):
            self.grad += share
            if self.parent:
                self.parent.backward(-share)

    assert named(check_engine(V)) == [("missing", "+")]
    V.__neg__ = lambda a: V(a.data, a)
    assert check_engine(V).slips[0].code.startswith("a = V(3.0)")


@pytest.mark.parametrize(
    "changes",
    [
        ("data, parents=(), op=''", "data, parents, op"),
        ("op=''):", "op=''):\n        data.no_such_method()"),
        ("def backward", "def backwards", SEED, "pass"),
    ],
)
def test_what_cannot_be_run_is_unchecked_and_no_bug(changes):
    report = check_engine(edited(*changes))
    assert named(report) == [("unchecked", "")] and "not checked" in str(report)


def with_method(*lines, **options):
    return edited(
        "    def __neg__", "".join(f"    {line}\n" for line in lines) + "    def __neg__", **options
    )


def own_op(slope):
    return with_method(
        "def cube(self):",
        "    out = Value(self.data ** 3, [self], 'cube')",
        f"    def back(): self.grad {slope}",
        "    out._backward = back",
        "    return out",
    )


@pytest.mark.parametrize(
    ("slope", "kinds"),
    [
        ("+= 3 * self.data ** 2 * out.grad", []),
        ("+= 3 * self.data * out.grad", ["derivative"]),
        ("+= 3 * self.data ** 2", ["upstream"]),
        ("= 3 * self.data ** 2 * out.grad", ["overwrites"]),
    ],
)
def test_an_op_of_an_unknown_name_is_held_against_its_own_forward_pass(slope, kinds):
    report = check_engine(Value := own_op(slope))
    assert named(report) == [(kind, "cube") for kind in kinds] and "cube" in str(report)
    assert_evidence_holds(report, Value)


def test_a_method_that_is_no_op_is_not_blamed_and_writes_no_file(tmp_path):
    Value = with_method(
        "def copy(self): return Value(self.data)",
        "def zero_grad(self): self.grad = 0.0",
        f"def save(self): open({str(tmp_path / 'node.txt')!r}, 'w').close()",
    )
    report = check_engine(Value)
    assert report.ok and report.untried == ["its other methods: copy"]
    assert list(tmp_path.iterdir()) == []


def test_an_engine_that_computes_only_when_asked_is_not_checked():
    class Lazy:
        def __init__(self, data=None, terms=()):
            self.data, self.grad, self.parents = data, 0.0, terms

        def __add__(self, other):
            return Lazy(None, (self, other))

        def compute(self):
            return sum(term.compute() for term in self.parents) if self.parents else self.data

    report = check_engine(Lazy)
    assert named(report) == [("unchecked", "")] and "compute()" in str(report)


def test_an_op_without_return_is_not_said_to_crash():
    text = str(check_engine(engine("micrograd", ("none", "tanh"))))
    assert "In tanh, it returns None." in text and "crash" not in text


def test_a_report_lists_no_op_that_nobody_asked_for():
    assert not re.search("missing|sin|lacks", str(check_engine(engine("micrograd"))))
    assert "Still to be written: sin" in str(check_engine(engine("micrograd"), require=["sin"]))


def test_recursion_is_found_on_a_short_chain():
    class Node:
        deepest = 0

        def __init__(self, data, parents=()):
            self.data, self.grad, self.parents = data, 0.0, parents

        def __add__(self, other):
            return Node(self.data + other.data, [(self, 1.0), (other, 1.0)])

        def backward(self, share=1.0, depth=0):
            self.grad, Node.deepest = self.grad + share, max(Node.deepest, depth)
            for parent, slope in self.parents:
                parent.backward(share * slope, depth + 1)

    limit, report = sys.getrecursionlimit(), check_engine(Node)
    assert report.ok and "recursion limit" in report.notes[-1]
    assert Node.deepest <= 200 and sys.getrecursionlimit() == limit
