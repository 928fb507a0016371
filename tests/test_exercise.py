"""Each step of each exercise, as a student's notebook judges it. test_course.py has the marker."""

import re
import textwrap

import pytest
from solutions import BACKWARD, BODIES, BUGS, WRAP, solution, starter

from tinygrad_edu import check_steps
from tinygrad_edu.course import steps_of_week


def rows(week, source, only=None):
    variables = {}
    exec(source.replace("check_steps(WEEK", "(lambda *_, **__: None)(WEEK"), variables)
    return {row.name: row for row in check_steps(steps_of_week(week), variables, only).rows}


def said(row):
    return " ".join(str(row.feedback).split())


@pytest.mark.parametrize(("week", "step"), [(w, step) for w in BODIES for step in BODIES[w]])
def test_a_step_that_is_skipped_is_still_to_be_written(week, step):
    row = rows(week, solution(week, skip=step), step)[step]
    assert (row.status, row.points) == ("missing", 0) and re.search(
        "to be written|work yet", said(row)
    )


@pytest.mark.parametrize(("week", "step"), BUGS)
def test_a_usual_bug_costs_its_step_and_no_earlier_one(week, step):
    *change, words = BUGS[week, step]
    found = rows(week, solution(week, change=change))
    assert next(name for name, row in found.items() if row.status != "ok") == step
    assert words in said(found[step]) and "unchecked" not in {r.status for r in found.values()}


def test_every_step_with_points_has_such_a_bug():
    steps = {(week, name) for week in BODIES for name in rows(week, starter(week))}
    assert steps - BUGS.keys() == {(week, "earlier work") for week in (2, 4, 5)}


def test_the_second_step_is_judged_before_backward_is_written():
    found = rows(1, solution(1, skip="backward"))
    assert [row.status for row in found.values()][:3] == ["ok", "ok", "missing"]


@pytest.mark.parametrize(
    ("week", "step", "change", "words"),
    [
        (1, "one step back", ("out._backward = back", ""), "hands nothing on yet"),
        (1, "plain numbers", ("return self * other", "raise NotImplementedError"), "yet: 2 * a."),
        (2, "minus", ("return -self + number", "raise NotImplementedError"), "subtract_from is"),
        (5, "relu", ("out._backward = back", ""), "value of a.relu() is right"),
        (6, "linear", ("dout.T @ x", "None"), "returns 1 of 2 gradients"),
    ],
)
def test_a_half_done_step_says_what_is_left(week, step, change, words):
    row = rows(week, solution(week, change=change), step)[step]
    assert row.status == "missing" and words in said(row)


@pytest.mark.parametrize(
    ("week", "step", "change", "words"),
    [
        (2, "power", ("(self,)", "(self)"), "needs a comma"),
        (2, "tanh", ("(self,)", "(self)"), "needs a comma"),
        (2, "layer", ("[p for neuron", "[[p] for neuron"), "flat list"),
        (4, "XOR", ("500, 0.05", "500, 0.5"), "smaller rate"),
        (5, "relu", ("(self,)", "(self)"), "needs a comma"),
        (5, "sum", ("1.0 * out.grad", "np.ones_like(self.data)"), "multiplied by out.grad"),
        (6, "linear", ("dout.T @ x", "x.T @ dout"), "linear_backward: 1 bug"),
    ],
)  # fmt: skip
def test_a_likely_mistake_is_named(week, step, change, words):
    row = rows(week, solution(week, change=change), step)[step]
    assert row.status == "wrong" and words in said(row)


def test_a_fault_in_earlier_work_is_told_as_that_and_costs_only_what_needs_it():
    first = solution(1, change=(WRAP, ""))
    found = rows(2, with_earlier_work(2, "class Value(Week1Value):\n    pass", first))
    assert found["power"].points == 1 and "go back to ours" in said(found["earlier work"])
    assert said(found["minus"]) == said(found["earlier work"])
    own = "def backward(self):\n" + textwrap.indent(BACKWARD.replace("reversed", ""), " " * 8)
    found = rows(5, with_earlier_work(5, "backward = Week1Value.backward", own))
    assert "your backward" in said(found["batch"]) == said(found["earlier work"])


def test_a_class_that_inherits_the_librarys_work_earns_nothing():
    source = "import tinygrad_edu.course as c\nclass Value(c.Week1Value): pass"
    assert not any(row.points for row in rows(1, source).values())
    source = f"{solution(2)}\nimport tinygrad_edu.course as c\nclass MLP(c.Week2MLP): pass"
    assert "your own work" in said(rows(2, source, "network")["network"])


def with_earlier_work(week, stand_in, earlier):
    assert stand_in in (source := solution(week))
    return source.replace(stand_in, earlier)


def test_week_4_runs_on_their_own_engine_and_sees_its_wrong_tanh():
    second = with_earlier_work(2, "class Value(Week1Value):\n    pass", solution(1))
    fourth = with_earlier_work(4, "class MLP(Week2MLP):\n    pass", second)
    assert {row.status for row in rows(4, fourth).values()} == {"ok"}
    found = rows(4, fourth.replace("1 - out.data**2", "1 - out.data"))
    assert [name for name, row in found.items() if row.status != "ok"] == ["earlier work", "XOR"]
    assert "tanh" in said(found["XOR"])
    found = rows(4, fourth.replace("(exponent - 1)", "exponent"), "loss")
    assert "In **, the local derivative is wrong" in said(found["loss"])
