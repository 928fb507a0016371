"""Sums written with bare + and *, and products that share their weights."""

import numpy as np
import pytest
from backends import Counted, assert_close, by_engine, replays

import tinygrad_edu as tg
from tinygrad_edu import MLP, Layer, record
from tinygrad_edu.tape.program import Op

ROWS = np.random.default_rng(0).normal(size=(11, 21))


def looped(ws, xs, b):
    for w, x in zip(ws, xs):
        b += x * w
    return b


NEURONS = {
    "no bias": lambda ws, xs, b: sum(w * x for w, x in zip(ws, xs)),
    "bias last": lambda ws, xs, b: sum(w * x for w, x in zip(ws, xs)) + b,
    "bias first": lambda ws, xs, b: b + sum(w * x for w, x in zip(ws, xs)),
    "bias as the start": lambda ws, xs, b: sum((w * x for w, x in zip(ws, xs)), b),
    "total": lambda ws, xs, b: tg.total(w * x for w, x in zip(ws, xs)) + b,
    "loop": looped,
}


def checked_steps(fn, params, rows, backend):
    """The per-row steps of its tape, which gives the engine's numbers for one row and for all."""
    counted = Counted(fn)
    tape = record(counted, params, rows.shape[1], backend=backend)
    for some in (rows, rows[:1], rows[1:3]):
        outputs, gradient = by_engine(fn, params, some)
        assert_close(tape(some), outputs)
        assert_close(tape.value_and_grad(some)[1], gradient)
    assert counted.calls == 2
    return [step for step in tape._program.steps if not step.out.shared]


@replays
@pytest.mark.parametrize("name", NEURONS)
def test_a_plain_sum_takes_the_steps_of_dot(name, backend):
    model = MLP(21, [5, 1], init="torch", seed=0)

    def fn(x):
        for layer in model.layers:
            x = [NEURONS[name](n.w, x, n.b).tanh() for n in layer.neurons]
        return x[0]

    steps = checked_steps(fn, model.parameters(), ROWS, backend)
    assert [step.op for step in steps] == [Op.AFFINE, Op.ELEMENTWISE] * 2


@replays
@pytest.mark.parametrize("k", [0, 1, 5, 19])
def test_a_product_or_partial_sum_that_is_used_elsewhere_stays_right(k, backend):
    ws = tg.Neuron(21, seed=0).w

    def fn(row):
        products, sums = [w * x for w, x in zip(ws, row)], [0]
        for product in products:
            sums.append(sums[-1] + product)
        return sums[-1].sin() * sums[k + 1] + products[20 - k].tanh()

    checked_steps(fn, ws, ROWS, backend)


@replays
@pytest.mark.parametrize("positions", [2, 3, 4, 5, 7, 8, 9, 13, 17, 21, 35])
def test_a_layer_at_many_positions_is_one_product(positions, backend):
    model = MLP(3, [5, 2], activation="tanh", init="torch", seed=0)

    def fn(row):
        return tg.total(tg.logsumexp(model(row[t : t + 3])) for t in range(positions))

    rows = np.random.default_rng(0).normal(size=(5, positions + 2))
    steps = checked_steps(fn, model.parameters(), rows, backend)
    assert [step.columns for step in steps if step.op is Op.AFFINE] == [positions] * 2


@replays
def test_products_that_wait_for_each_other_stay_apart(backend):
    cell = Layer(3, 3, activation="tanh", seed=0)

    def fn(row):
        return tg.dot(cell(cell(row[:3])), cell(row[3:6]))

    steps = checked_steps(fn, cell.parameters(), ROWS, backend)
    assert [step.columns for step in steps if step.op is Op.AFFINE] == [2, 1]
