import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from backends import Counted, all_backends, assert_close, by_engine, needs_numba, replays

import tinygrad_edu as tg
from tinygrad_edu import MLP, NumericError, RecordError, Value, record

ROWS = np.random.default_rng(0).normal(size=(37, 3))


@all_backends
def test_line_fit_worked_on_paper(backend):
    w, b = Value(2), Value(1)
    tape = record(lambda row: (w * row[0] + b - row[1]) ** 2, [w, b], 2, backend=backend)
    rows = [[1, 2], [3, 4]]  # the errors are 1 and 3
    assert tape(rows).tolist() == [1, 9]
    value, gradient = tape.value_and_grad(rows)
    assert (value, gradient.tolist(), tape.backend) == (5, [10, 4], backend)


@all_backends
def test_each_call_reads_parameters_and_other_leaves_anew_and_changes_no_value(backend):
    w, other = Value(2), Value(1)
    w.grad = other.grad = 7.0
    tape = record(lambda row: w * other * row[0], [w], 1, backend=backend)
    w.data, other.data = 3.0, 10.0
    value, gradient = tape.value_and_grad([2])
    assert (value, gradient.tolist()) == (60, [20])
    assert (w.data, w.grad, other.data, other.grad) == (3, 7, 10, 7)


@all_backends
def test_a_node_from_before_the_recording_keeps_its_number_as_in_the_engine(backend):
    leaf = Value(2)
    doubled = 2 * leaf
    tape = record(lambda row: doubled * row[0] + (leaf + 1), [], 1, backend=backend)
    leaf.data = 100.0
    assert tape([1]).tolist() == [4 + 101]


@all_backends
def test_gradients_are_shaped_like_params_with_repeats_and_unused_ones(backend):
    a, b, unused = Value(2), Value(3), Value(4)
    tape = record(lambda row: a * b * row[0], [[a, b], [unused, a]], 1, backend=backend)
    assert tape.value_and_grad([1])[1].tolist() == [[3, 2], [0, 3]]


@all_backends
def test_a_list_of_outputs_may_hold_inputs_parameters_and_numbers(backend):
    w = Value(2)
    tape = record(lambda row: (row[0], w, 5, w * w, w * row[0]), [w], 1, backend=backend)
    assert tape([1, 3]).tolist() == [[1, 2, 5, 4, 2], [3, 2, 5, 4, 6]]
    with pytest.raises(ValueError, match="one output.*has 5"):
        tape.value_and_grad([1])


def test_a_running_sum_may_start_at_a_parameter():
    w = Value(3)

    def fn(row):
        running = w
        running += 1
        return running * row[0]

    assert record(fn, w, 1).value_and_grad([2]) == (8, 2)


@all_backends
def test_functions_without_inputs_or_without_ops(backend):
    w = Value(3)
    assert record(lambda row: w * w, w, 0, backend=backend).value_and_grad([[]]) == (9, 6)
    assert record(lambda row: w, w, 1, backend=backend).value_and_grad([1, 2]) == (3, 1)
    assert record(lambda row: row[0], w, 1, backend=backend).value_and_grad([1, 2]) == (1.5, 0)
    empty = record(lambda row: tg.total([]) + tg.dot([], [], w), w, 1, backend=backend)
    assert empty.value_and_grad([1]) == (3, 1)


@replays
@pytest.mark.parametrize("sizes", [(1, 1, 1), (3, 5, 2), (8, 4, 7), (17, 9, 13), (33, 6, 1)])
@pytest.mark.parametrize("n", [1, 7, 8, 20, 50, 97, 5000])
def test_products_of_any_shape_match_the_matrix_formula(sizes, n, backend):
    model = MLP(sizes[0], sizes[1:], activation="tanh", init="torch", seed=0)
    X = np.random.default_rng(n).normal(size=(n, sizes[0]))
    (W1, b1), (W2, b2) = ((layer.W, layer.b) for layer in model.layers)
    h = np.tanh(X @ W1.T + b1)
    f = h @ W2.T + b2
    delta = f @ W2 * (1 - h * h)
    blocks = [np.c_[d.T @ x, d.sum(axis=0)].ravel() / n for d, x in ((delta, X), (f, h))]
    loss = lambda row: tg.squared_error(model(row), [0] * sizes[-1])  # noqa: E731
    tape = record(loss, model.parameters(), sizes[0], backend=backend)
    assert_close(tape.value_and_grad(np.asfortranarray(X))[1], np.concatenate(blocks))


def bare(model, x):
    for layer in model.layers:
        x = [sum(w * xi for w, xi in zip(n.w, x)) + n.b for n in layer.neurons]
        x = [z.tanh() for z in x]
    return x[0]


@replays
def test_a_net_written_with_bare_operators_becomes_matrix_products(backend):
    model = MLP(3, [6, 6, 1], activation="tanh", output="tanh", init="torch", seed=0)
    tape = record(lambda row: bare(model, row), model.parameters(), 3, backend=backend)
    assert_close(tape.value_and_grad(ROWS)[1], by_engine(model, model.parameters(), ROWS)[1])
    assert len(tape._program.steps) == 6


@replays
def test_tied_frozen_and_computed_weights(backend):
    layer, gain = tg.Layer(3, 3, activation="tanh", seed=0), Value(0.7)
    W = np.array([neuron.w for neuron in layer.neurons])

    def fn(row):
        back = W.T @ np.array(layer(layer(row)))
        return tg.mean(tg.dot([gain * w for w in ws], back) for ws in W)

    params = [gain, *layer.parameters()[2:9]]
    found = record(fn, params, 3, backend=backend).value_and_grad(ROWS)[1]
    assert_close(found, by_engine(fn, params, ROWS)[1])


@replays
def test_a_zero_blocks_an_infinite_slope_without_leaving_the_replay(backend):
    w = Value(1)
    fn = Counted(lambda row: (w * row[0]).relu().sqrt() + (w * row[0]) ** 3)
    tape = record(fn, [w], 1, backend=backend)
    fn.calls = 0
    assert tape.value_and_grad([-1, 4])[1].tolist() == [(-3 + 1 + 192) / 2]
    assert fn.calls == 0


@all_backends
def test_an_infinite_gradient_gives_the_engines_warning(backend):
    w = Value(0)
    tape = record(lambda row: (w + row[0]).sqrt(), [w], 1, backend=backend)
    with pytest.warns(RuntimeWarning, match="'sqrt'") as caught:
        assert tape.value_and_grad([1, 0, 0])[1].tolist() == [np.inf]
    assert len(caught) == 1


@all_backends
@pytest.mark.parametrize(
    "fn",
    [
        lambda row: (1000 * row[0]).exp().tanh(),
        lambda row: [(-row[0]).log(), row[0] + 1][1],
        lambda row: tg.total([1e308 * row[0], 1e308, -1e308, -1e308]),
    ],
    ids=["hidden by tanh", "never used", "in a partial sum"],
)
def test_a_number_that_is_not_finite_raises_even_if_the_result_would_be(fn, backend):
    with pytest.raises(NumericError):
        record(fn, [], 1, backend=backend)([-1] * 20 + [1])


@all_backends
def test_huge_finite_numbers_are_no_error(backend):
    w = Value(1e200)
    value, gradient = record(lambda row: w * row[0], w, 1, backend=backend).value_and_grad([1e100])
    assert (value, gradient) == (1e200 * 1e100, 1e100)


@replays
def test_a_branch_on_an_error_is_followed_for_one_row_in_a_million(backend):
    def fn(row):
        try:
            row[0].log()
        except NumericError:
            return Value(-1)
        return 2 * row[0]

    rows = np.ones(1_000_000)
    rows[765_432] = -5
    outputs = record(fn, [], 1, backend=backend)(rows)
    assert outputs[765_432] == -1 and outputs.sum() == 2 * 999_999 - 1


def test_custom_ops_replay_with_numpy_and_are_refused_natively_by_name():
    w, clip = Value(0.8), tg.custom_op("clip", lambda x, top: (min(x, top), x < top, x >= top))

    def fn(row):
        cube = tg.custom_op("cube", lambda x: (x**3, 3 * x**2))
        return cube(w) * tg.total(clip(cube(w * x), w) for x in row)

    tape = record(fn, [w], 3)
    assert_close(tape.value_and_grad(ROWS)[1], by_engine(fn, [w], ROWS)[1])
    assert tape.backend == "numpy"
    with pytest.raises(RecordError, match="custom op 'cube'"):
        record(fn, [w], 3, backend="native")


def test_a_custom_op_is_known_by_its_rule_and_not_by_its_name():
    twice = tg.custom_op("tanh", lambda x: (2 * x, 2))
    assert record(lambda row: twice(row[0]), [], 1)([3]).tolist() == [6]


def test_a_custom_rule_that_holds_a_parameters_data_sees_the_current_number():
    w = Value(2)

    def fn(row):
        scale = w.data
        return tg.custom_op("scale", lambda x: (x * scale, scale))(row[0])

    with pytest.raises(RecordError):
        record(fn, [w], 1)
    live = tg.custom_op("scale", lambda x: (x * w.data, w.data))
    tape = record(lambda row: live(row[0]), [w], 1)
    w.data = 5.0
    assert tape([3]).tolist() == [15]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: record(sum, [], 2)([[1, 2, 3]]), ValueError, r"\(rows, 2\)"),
        (lambda: record(sum, [], 2)([[1, 2], [np.nan, 1]]), NumericError, "row 1"),
        (lambda: record(sum, [], 2)([]), ValueError, "empty"),
        (lambda: record(sum, [], -1), ValueError, "n_inputs"),
        (lambda: record(sum, [1.0], 2), TypeError, "expected Values"),
        (lambda: record(sum, [2 * Value(1)], 2), ValueError, "must be a leaf"),
        (lambda: record(sum, [], 2, backend="gpu"), ValueError, "unknown backend"),
        (lambda: record(lambda row: None, [], 2), TypeError, "NoneType"),
        (lambda: record(MLP(3, [1]), [], 2), ValueError, "takes 3 inputs but got 2"),
    ],
)
def test_bad_arguments_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_predict_and_features_match_the_matrix_formula():
    model = MLP(3, [5, 2], init="torch", seed=0)
    first, second = model.layers
    h = np.maximum(ROWS @ first.W.T + first.b, 0)
    for n in (1, len(ROWS)):
        assert_close(model.features(ROWS[:n]), h[:n])
        assert_close(model.predict(ROWS[:n]), h[:n] @ second.W.T + second.b)


def test_predict_replays_many_rows():
    activation = Counted(Value.tanh)
    MLP(3, [1], output=activation).predict(np.zeros((1000, 3)))
    assert activation.calls == 2  # to record it


def test_predict_works_on_a_model_that_cannot_be_recorded():
    model = MLP.from_weights([([1, 0, 0], 0)], output=lambda z: z if z > 0 else 0.5 * z)
    assert_close(model.predict(ROWS), np.maximum(ROWS[:, 0], 0.5 * ROWS[:, 0]))


def test_threads_can_share_a_model_and_a_tape():
    model = MLP(3, [8, 1], seed=0)
    tape, expected = record(model, model.parameters(), 3), model.predict(ROWS)
    calls = [tape, model.predict, lambda rows: model.predict(rows[:3])] * 100
    with ThreadPoolExecutor(4) as pool:
        for outputs in pool.map(lambda call: call(ROWS), calls):
            assert_close(outputs, expected[: len(outputs)])


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


FIT = """
import sys, numpy as np, tinygrad_edu as tg
X = np.random.default_rng(0).normal(size=(300, 2))
def fit(**options):
    model = tg.MLP(2, [8, 8, 1], seed=0)
    history = tg.fit(model, X, X[:, 0] > 0, "logistic", **options)
    model.predict(X)
    return history.backend
"""


def test_a_small_job_never_loads_numba():
    assert python(FIT + "print(fit(epochs=5000), 'numba' in sys.modules)") == "numpy False"


@needs_numba
def test_a_large_job_goes_native():
    assert python(FIT + "print(fit(epochs=10**6, callback=lambda _: True))") == "native"


def test_without_numba_a_large_job_uses_numpy_and_native_says_what_to_install():
    code = """sys.modules["numba"] = None
print(fit(epochs=10**6, callback=lambda _: True))
try: fit(backend="native")
except ImportError as error: print(error)"""
    backend, message = python(FIT + code).splitlines()
    assert backend == "numpy" and "pip install numba" in message


def test_a_function_that_asks_whether_data_is_a_float_is_told_the_truth():
    w = Value(2)
    tape = record(lambda row: w * row[0] if isinstance(w.data, float) else row[0], [w], 1)
    assert tape([3]).tolist() == [6]
