"""The marks of week 4. Change the points or the steps in STEPS, at the end."""

from functools import cache

import numpy as np

from tinygrad_edu import NumericError, Step, check_engine, check_network, check_training

ROWS, XOR = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]], [0.0, 1.0, 1.0, 0.0]


@cache
def earlier_work(work):
    net = work.MLP(2, [3, 1])
    assert isinstance(net(ROWS[1]), list), "net(x) must return a list, even of one output."
    if not (report := check_network(net, [0.5, -1.0])):
        blame_the_engine(net)
    return report


def blame_the_engine(net):
    """If it has a bug, that is the cause to tell."""
    report = check_engine(type(next(iter(net.parameters()))))
    assert report.ok, report.slips[0]


def outputs(net, rows):
    return np.array([net(x)[0].data for x in rows])


def gradients(net, loss):
    for parameter in net.parameters():
        parameter.grad = 0.0
    loss.backward()
    return np.array([parameter.grad for parameter in net.parameters()])


def plain_loss(net, rows, targets):
    errors = [net(x)[0] + -y for x, y in zip(rows, targets)]
    return sum((e * e for e in errors[1:]), errors[0] * errors[0])


def loss(work):
    net, rows, y = work.MLP(2, [3, 1]), [[0.5, -1.0], [2.0, 0.3], [-1.5, 1.0]], [2.0, -3.0, 0.7]
    got = work.squared_loss(net, rows, y)
    assert hasattr(got, "grad"), f"It returns {got!r}, but backward needs a Value."
    f = outputs(net, rows)
    right = sum((f - y) ** 2)
    mistakes = {
        "The errors are not squared, so they can cancel.": [sum(f - y), sum(y - f)],
        "That is only the last row's share.": [(f[-1] - y[-1]) ** 2],
        "That is only the first row's share.": [(f[0] - y[0]) ** 2],
        "That is the square of the summed errors, in which they can cancel.": [sum(f - y) ** 2],
        "It adds the target, and so pulls f towards −y.": [sum((f + y) ** 2)],
        "That is the mean. It would work too, but this step asks for the sum.": [right / 3],
        "That is half. It would work too, but this step asks for no ½.": [right / 2],
    }
    why = "".join(words for words, values in mistakes.items() if np.isclose(values, got.data).any())
    assert np.isclose(got.data, right), (
        f"For the outputs {f.round(3).tolist()} and the targets {y}, your loss is "
        f"{got.data:.4g}, but should be {right:.4g}. {why}"
    )
    if not np.allclose(gradients(net, got), gradients(net, plain_loss(net, rows, y))):
        blame_the_engine(net)
        raise AssertionError(
            "Its value is right, but its gradients are not. Every row's output must stay a Value "
            "all the way: a number that is taken from .data is cut off from the graph."
        )
    return True


def one_step(work):
    parameters = list(work.MLP(2, [1]).parameters())
    for parameter, data, grad in zip(parameters, [1.0, 2.0, -3.0], [4.0, -6.0, 0.5]):
        parameter.data, parameter.grad = data, grad
    work.descend([*parameters], 0.1)
    got = [parameter.data for parameter in parameters]
    assert all(isinstance(x, float) for x in got), "A parameter's data must stay a plain number."
    why = "The gradient points to where the loss rises." * np.allclose(got, [1.4, 1.4, -2.95])
    why += "Change the data of the Values that you are given." * (got == [1, 2, -3])
    assert np.allclose(got, [0.6, 2.6, -3.05]), (
        "With the data [1, 2, -3], the gradients [4, -6, 0.5] and the rate 0.1, the data become "
        f"{np.round(got, 4).tolist()}, but should become [0.6, 2.6, -3.05]. {why}"
    )
    return True


@cache
def loop(work):
    net, twin = work.MLP(2, [3, 1]), work.MLP(2, [3, 1])
    for theirs, ours in zip(net.parameters(), twin.parameters()):
        ours.data = theirs.data
    with check_training(net) as report:
        work.train(net, ROWS, XOR, 8, 0.03)
    for slip in report.slips:
        assert slip.kind == "unchecked", slip
    for _ in range(8):
        for parameter, grad in zip(twin.parameters(), gradients(twin, plain_loss(twin, ROWS, XOR))):
            parameter.data -= 0.03 * float(grad)
    got, right = outputs(net, ROWS), outputs(twin, ROWS)
    if not np.allclose(got, right):
        loss(work)
        one_step(work)
        raise AssertionError(
            f"After 8 steps at the rate 0.03, the outputs are {got.round(3).tolist()}, but should "
            f"be {right.round(3).tolist()}. Does it take as many steps as it is told, at that rate?"
        )
    return True


def xor(work):
    if not (report := earlier_work(work)):
        return report
    try:
        net = work.learn_xor()
    except (OverflowError, NumericError) as error:
        loop(work)
        raise AssertionError(
            f"The numbers grew too large as it trained ({type(error).__name__}). Your loop is "
            "right at the rate 0.03, so try a smaller rate. Too long a step overshoots, and "
            "further each time."
        ) from None
    assert isinstance(net, work.MLP), f"It returns {net!r}, but should return the network."
    loop(work)
    got = outputs(net, ROWS)
    assert np.allclose(got, XOR, rtol=0, atol=0.1), (
        f"XOR is 0, 1, 1, 0, and your network gives {got.round(2).tolist()}. Print the loss as it "
        "trains. If it jumps about, the rate is too large. If it still falls, take more steps. "
        "If it is stuck, try more hidden neurons."
    )
    return True


STEPS = [
    Step("earlier work", 0, earlier_work),
    Step("loss", 3, loss),
    Step("one step", 2, one_step),
    Step("loop", 3, loop),
    Step("XOR", 2, xor),
]
