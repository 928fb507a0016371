"""The marks of week 1. Change the points or the steps in STEPS, at the end."""

from functools import cache
from math import isclose

from tinygrad_edu import Step, check_engine

# For a = 2 and b = 3: each op, its value, and its slopes by a and by b.
OPS = {"a + b": (lambda a, b: a + b, 5, (1, 1)), "a * b": (lambda a, b: a * b, 6, (3, 2))}


def is_near(got, right):
    return isinstance(got, int | float) and isclose(got, right)


def forward(work):
    homes = {base.__module__.partition(".")[0] for base in work.Value.__mro__}
    assert "tinygrad_edu" not in homes, "Value must not inherit a library's ops."
    for code, (op, value, _) in OPS.items():
        a, b = work.Value(2.0), work.Value(3.0)
        out = op(a, b)
        assert isinstance(out, work.Value), f"{code} gives {out!r}, but should return a new Value."
        assert is_near(out.data, value), (
            f"With a = 2 and b = 3, the data of {code} is {out.data!r}, but should be {value}."
        )
        assert (a.data, b.data) == (2, 3), f"{code} changes the data of a or b."
        assert {*map(id, out._prev)} == {id(a), id(b)}, (
            f"The result of {code} must remember the Values a and b as its parents."
        )
    return True


def handed_on(work, op, before=0.0):
    """The gradients of a and b after one step back from a result whose gradient is 5."""
    a, b = work.Value(2.0), work.Value(3.0)
    out = op(a, b)
    a.grad, b.grad, out.grad = before, before, 5.0
    assert callable(out._backward), "_backward must be the function itself, to be called later."
    out._backward()
    return a.grad, b.grad


def one_step_back(work):
    forward(work)
    for code, (op, _, slopes) in OPS.items():
        got, right = handed_on(work, op), tuple(5.0 * slope for slope in slopes)
        if got == (0, 0):
            raise NotImplementedError(
                f"The _backward of {code} hands nothing on yet. It must be stored on the result, "
                "and read the result's grad only when it is called."
            )
        idea = "Each gets the result's gradient, times the slope of the result by that parent."
        assert all(map(is_near, got, right)), (
            f"With a = 2, b = 3, out = {code} and out.grad = 5, out._backward() gives a and b "
            f"the gradients {got}, but should give {right}. {idea}"
        )
        got, right = handed_on(work, op, before=100.0), tuple(100 + share for share in right)
        assert all(map(is_near, got, right)), (
            f"If a and b have the gradient 100 already, the step back from {code} leaves {got}, "
            f"but should leave {right}. A Value that is used twice gets a share from each use, "
            "and its gradient is their sum."
        )
    return True


@cache
def engine_is_right(work):
    report = check_engine(work.Value, require=["+", "*"])
    assert report.ok, report.slips[0]
    return True


def backward(work):
    work.Value(1.0).backward()  # if it is not written, say that first
    return one_step_back(work) and engine_is_right(work)


def plain_numbers(work):
    forms = {
        "a + 2": lambda a: a + 2,
        "a * 2": lambda a: a * 2,
        "2 + a": lambda a: 2 + a,
        "2 * a": lambda a: 2 * a,
    }
    left = []
    for code, form in forms.items():
        try:
            out = form(work.Value(3.0))
        except (NotImplementedError, AttributeError, TypeError):
            left.append(code)
            continue
        assert isinstance(out, work.Value), f"{code} gives {out!r}, but should return a Value."
        assert is_near(out.data, form(3)), f"With a = 3, the data of {code} is {out.data!r}."
    if left:
        raise NotImplementedError(f"These do not work yet: {', '.join(left)}.")
    return one_step_back(work) and engine_is_right(work)


STEPS = [
    Step("forward", 2, forward),
    Step("one step back", 3, one_step_back),
    Step("backward", 3, backward),
    Step("plain numbers", 2, plain_numbers),
]
