import math

import pytest

from tinygrad_edu import SGD, Adam, NumericError, Value, dot


def descend(optimizer, p, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        (p**2).backward()
        optimizer.step()
    return p.data


def test_one_adam_step():
    p = Value(1)
    assert descend(Adam([p], lr=0.1), p, 1) == pytest.approx(0.9000000005, rel=1e-13)


def test_momentum_and_weight_decay_worked_on_paper():
    p = Value(1)  # v = 3, p = 0.7; then v = 1.5 + 2.1, p = 0.34. Listed twice, it moves once.
    assert descend(SGD([p, p], 0.1, momentum=0.5, weight_decay=1), p, 2) == pytest.approx(0.34)


@pytest.mark.parametrize(
    ("kind", "options"),
    [(SGD, {"momentum": 0.9}), (Adam, {}), (Adam, {"betas": (0.5, 0.9), "eps": 0.01})],
)
def test_updates_equal_torchs(kind, options):
    torch = pytest.importorskip("torch")
    options = options | {"lr": 0.05, "weight_decay": 0.1}
    p, q = Value(1), torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    theirs = descend(getattr(torch.optim, kind.__name__)([q], **options), q, 30).item()
    assert descend(kind([p], **options), p, 30) == pytest.approx(theirs, rel=1e-12)


@pytest.mark.parametrize("kind", [SGD, Adam])
def test_a_step_that_would_not_be_finite_changes_nothing(kind):
    a, b = Value(1), Value(1)
    a.grad, b.grad = 1, math.inf
    with pytest.raises(NumericError, match="no weight was changed"):
        kind([a, b], 0.1).step()
    assert a.data == b.data == 1


@pytest.mark.parametrize(
    "make",
    [lambda p: SGD([], 1), lambda p: SGD([p], -1), lambda p: Adam([p], betas=(1, 0.9))],
)
def test_senseless_settings_are_refused(make):
    with pytest.raises(ValueError, match="parameter|must lie"):
        make(Value(1))


def test_a_nan_is_not_blamed_on_the_rate():
    p = Value(1)
    p.grad = math.nan
    with pytest.raises(NumericError, match="spoiled the gradient") as in_a_step:
        Adam([p]).step()
    p.data = math.nan  # what 0/0 gives in NumPy, in an update written by hand
    with pytest.raises(NumericError, match="0/0") as in_the_next_pass:
        dot([p], [2])
    assert "rate" not in f"{in_a_step.value}{in_the_next_pass.value}"


def test_a_tensor_is_told_to_give_its_item():
    with pytest.raises(TypeError, match=r"\.item\(\)"):
        Value(pytest.importorskip("torch").tensor(2.0))
