"""What cannot be replayed is refused, and the parameters are left as they were."""

import contextlib
import copy
import math
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tinygrad_edu import RecordError, Value, dot, record
from tinygrad_edu.tape.placeholder import Log, Unknown, hidden


def swallowing(x, w):
    with contextlib.suppress(BaseException):
        if x > 0:
            return w
    return x


def overwriting(x, w):
    out = x * w
    out.data = x.data
    return out


def resetting(x, w):
    w.data = 0.0
    return x * w


def hand_made(x, w):
    out = Value(1.0, (x * w,), "mine")
    out._backward = lambda: None
    return out


def with_closure(x, w):
    out = x * w
    out._backward = lambda: None
    return out


LOOKS = {
    "a rare branch": lambda x, w: w if x > 0.999999 else x,
    "a branch on a parameter": lambda x, w: x if w.data else -x,
    "a branch on a result": lambda x, w: x if (x * w).tanh().data == 0 else w,
    "max": lambda x, w: max(x, w),
    "sorted": lambda x, w: sorted([x, w])[0],
    "== on a label": lambda x, w: w if x == 1 else -w,
    "== after arithmetic": lambda x, w: w if 2 * x - 1 == 1 else -w,
    "truth of a label": lambda x, w: w if x else -w,
    "a label in a set": lambda x, w: w if x in {0, 1} else -w,
    "a copy of .data": lambda x, w: Value(x.data) * w,
    ".data as an operand": lambda x, w: x * w.data,
    ".data in a dot": lambda x, w: dot([w], [x.data]),
    ".grad": lambda x, w: x * w.grad,
    "math": lambda x, w: w * math.exp(x.data),
    "NumPy": lambda x, w: w * np.exp(x.data),
    "an array": lambda x, w: w * np.array([x.data], dtype=float)[0],
    "a NumPy scalar": lambda x, w: w * (np.float64(2) * x.data),
    "rounding": lambda x, w: w * round(x.data),
    "text": lambda x, w: w if f"{x.data}".startswith("-") else x,
    "a deep copy": lambda x, w: x * copy.deepcopy(w),
    "a swallowed use": swallowing,
}
own_random, flags = random.Random(0), {}


def is_first():
    return not flags and not flags.update(seen=True)


OTHERS = {
    "assigns to .data": [overwriting, resetting],
    "_backward of its own": [hand_made, with_closure],
    "random numbers": [
        lambda x, w: w if random.random() < 1e-9 else x,
        lambda x, w: w if np.random.rand() < 1e-9 else x,
        lambda x, w: x * Value(own_random.random()),
    ],
    "two different graphs": [
        lambda x, w: x * is_first(),
        lambda x, w: x * Value(is_first()),
        lambda x, w: x + w if is_first() else x - w,
    ],
}


def refusal(fn):
    w = Value(2)
    w.grad = 3.0
    with pytest.raises(RecordError) as caught:
        record(lambda row: fn(row[0], w), [w], 1)
    assert (w.data, w.grad) == (2, 3)
    return str(caught.value)


@pytest.mark.parametrize("name", LOOKS)
def test_a_look_at_a_number_is_refused_with_its_line_and_the_way_out(name):
    message = refusal(LOOKS[name])
    assert "test_refusals.py" in message and "maximum()" in message
    assert ("if x > 0:" if LOOKS[name] is swallowing else name) in message


@pytest.mark.parametrize("whole", [lambda x: x, int, lambda x: int(x.data), lambda x: int(x + 1)])
def test_an_index_is_pointed_to_the_ops_that_take_one(whole):
    message = refusal(lambda x, w: [w, -w][whole(x)])
    assert "test_refusals.py" in message and "maximum()" not in message
    assert "Embedding" in message and "without int()" in message and "cross_entropy" in message


@pytest.mark.parametrize(("words", "fn"), [(k, fn) for k, fns in OTHERS.items() for fn in fns])
def test_other_functions_that_a_replay_would_get_wrong_are_refused(words, fn):
    assert words in refusal(fn)


def test_a_node_computed_from_a_parameter_beforehand_is_refused():
    w = Value(2)
    stale = (w * w).tanh()
    with pytest.raises(RecordError, match="before recording"):
        record(lambda row: stale * row[0], [w], 1)


def test_a_node_kept_from_the_first_call_is_refused():
    kept = []

    def fn(x, w):
        kept.append(x * w)
        return kept[0] + x

    assert "one call to the next" in refusal(fn)


def test_a_recording_leaves_no_value_without_a_number_behind():
    kept = {}
    tape = record(lambda row: kept.update(x=row[0]) or row[0], [], 1)
    assert tape([3]).tolist() == [3] and kept == {}


def test_the_functions_own_error_comes_through_and_the_parameters_are_restored():
    w = Value(2)
    with pytest.raises(IndexError):
        record(lambda row: w * row[1], [w], 1)
    assert (w.data, w.grad) == (2, 0)


def test_the_eager_backend_takes_a_function_with_a_branch():
    w = Value(2)
    tape = record(lambda row: w * row[0] if row[0] > 0 else -w, [w], 1, backend="eager")
    assert tape([3, -3]).tolist() == [6, -2]
    assert tape.value_and_grad([3, -3])[1].tolist() == [1]


@pytest.mark.parametrize("parse", [lambda x: float(f"{x:.3f}"), lambda x: int(str(x.data))])
def test_a_number_read_back_from_its_text_is_refused(parse):
    assert "reads the number" in refusal(lambda x, w: w * parse(x))


def test_an_error_whose_message_shows_a_value_comes_through():
    def fn(row):
        raise KeyError(f"no entry for {row}")

    with pytest.raises(KeyError, match="no entry"):
        record(fn, [], 1)


def test_an_op_whose_rule_ignores_the_parameter_records():
    w, x = Value(0.1), Value(2)
    tape = record(lambda row: x.leaky_relu(w) * row[0], [w], 1)
    assert tape.value_and_grad([3]) == (6, 0)
    x.data = -2.0
    assert tape.value_and_grad([5]) == (-1, -10)


def test_another_thread_that_meets_a_recording_gets_an_ordinary_error_and_does_it_no_harm():
    w = Value(2)

    log = Log()
    refused = pytest.raises(RuntimeError, match="another thread")
    with hidden([w], Unknown(log)), ThreadPoolExecutor(1) as pool, refused:
        pool.submit(lambda: (repr(w), w * 3)).result()
    assert (w.data, log.misuses(), log.shown) == (2, [], [])
