"""The marks of week 2. Change the points or the steps in STEPS, at the end."""

from functools import cache
from math import isclose, tanh
from traceback import extract_tb

from tinygrad_edu import Step, check_engine, check_network
from tinygrad_edu.course import Week1Value

X = [0.5, -1.0]


@cache
def report_on(engine):
    return check_engine(engine, require=["**", "exp", "tanh", "relu", "neg", "-", "/"])


def refuse_borrowed(kind):
    homes = {base.__module__.partition(".")[0] for base in kind.__mro__ if base is not Week1Value}
    assert "tinygrad_edu" not in homes, f"{kind.__name__} must be your own work."


@cache
def earlier_work(work):
    way_out = "Fix your Value from week 1, or go back to ours: class Value(Week1Value): pass"
    a = work.Value(3.0)
    for code in "a + a", "a * a", "a + 2", "a * 2", "2 + a", "2 * a", "a.backward()":
        try:
            eval(code, {"a": a})
        except Exception as error:
            raise AssertionError(f"{code} fails with {error!r}.\n{way_out}") from None
    for slip in report_on(work.Value).slips:
        assert slip.op not in ["+", "*", "backward"], f"{slip}\n{way_out}"
    return True


def step(name, points, check):
    """If it fails and the earlier work is faulty, that is the cause to tell."""

    def checked(work):
        try:
            return check(work)
        except Exception:
            earlier_work(work)
            raise

    return Step(name, points, checked)


def ops(names, forms):
    """A step for these ops of `check_engine`, each of which must work in all these forms."""

    def check(work):
        refuse_borrowed(work.Value)
        for code in forms:
            try:
                eval(code, globals(), {"a": work.Value(3.0), "b": work.Value(2.0)})
            except (AttributeError, TypeError) as error:
                if len(extract_tb(error.__traceback__)) > 2:  # it got as far as their code
                    raise
                raise NotImplementedError(f"{code} does not work yet: {error}") from None
        report = report_on(work.Value)
        for slip in report.slips:  # a bug in another step's op costs this step nothing
            assert slip.op not in names, slip
        rows = {row.op: row for row in report.rows}
        for name in names:
            assert name in rows, report
            if rows[name].status != "ok":
                raise NotImplementedError(f"{name} cannot be tried yet: {rows[name].note}.")
        return True

    return check


def fits(code, model, size, right, in_depth=False):
    """It has so many parameters, and gives `right` for X when all of them are 0.3."""
    refuse_borrowed(type(model))
    out, parameters = model(X), model.parameters()
    kind, nodes = ("a list of Values", out) if isinstance(right, list) else ("a Value", [out])
    assert isinstance(nodes, list) and all(hasattr(node, "grad") for node in nodes), (
        f"Called on {X}, {code} should return {kind}, but returns {out!r}."
    )
    assert isinstance(parameters, list), f"The parameters() of {code} should return a list."
    assert not any(isinstance(p, list | tuple) for p in parameters), (
        f"The parameters() of {code} should be one flat list of Values, but has lists inside it."
    )
    if in_depth:
        report = check_network(model, X)
        assert report.ok, report.slips[0]
    assert len(parameters) == size, (
        f"{code} has {len(parameters)} parameters, but should have {size}: each neuron has a "
        "weight for each input, and a bias."
    )
    for parameter in parameters:
        parameter.data = 0.3
    outputs, right = (model(X), right) if isinstance(right, list) else ([model(X)], [right])
    got = [node.data for node in outputs]
    assert len(got) == len(right) and all(map(isclose, got, right)), (
        f"With every weight and bias at 0.3 and x = {X}, {code} gives {shown(got)}, but should "
        f"give {shown(right)}. Work it out on paper, and look at where tanh is used."
    )
    return True


def shown(numbers):
    return ", ".join(f"{number:.4g}" for number in numbers)


def z(inputs):
    return 0.3 * (sum(inputs) + 1)


def neuron(work):
    model = work.Neuron(2, True)
    activation(work)
    fits("Neuron(2, True)", model, 3, tanh(z(X)), in_depth=True)
    return fits("Neuron(2, False)", work.Neuron(2, False), 3, z(X))


def layer(work):
    model = work.Layer(2, 3, True)
    activation(work)
    fits("Layer(2, 3, True)", model, 9, [tanh(z(X))] * 3, in_depth=True)
    return fits("Layer(2, 1, False)", work.Layer(2, 1, False), 3, [z(X)])


def network(work):
    model, first = work.MLP(2, [3, 2, 2]), [tanh(z(X))] * 3
    activation(work)
    fits("MLP(2, [3, 2, 2])", model, 23, [z([tanh(z(first))] * 2)] * 2, in_depth=True)
    return fits("MLP(2, [3, 1])", work.MLP(2, [3, 1]), 13, [z(first)])


activation = ops(["tanh"], ["a.tanh()"])

STEPS = [
    Step("earlier work", 0, earlier_work),
    step("power", 1, ops(["**"], ["a ** 3", "a ** -1"])),
    step("exp", 1, ops(["exp"], ["a.exp()"])),
    step("tanh", 1, activation),
    step("relu", 1, ops(["relu"], ["a.relu()"])),
    step("minus", 1, ops(["neg", "-"], ["-a", "a - b", "a - 2", "2 - a"])),
    step("division", 1, ops(["/"], ["a / b", "a / 2", "2 / a"])),
    step("neuron", 2, neuron),
    step("layer", 1, layer),
    step("network", 1, network),
]
