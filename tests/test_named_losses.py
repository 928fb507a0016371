import numpy as np
import pytest

from tinygrad_edu import Value, grad
from tinygrad_edu.losses import LOSSES, loss_of
from tinygrad_edu.support.named_losses import NAMED


def examples(facts):
    F = np.random.default_rng(0).normal(size=(6, 3)) * 2
    labels = np.array([[0.0], [1], [2], [2], [1], [2]])
    return F, labels if facts.by_index else np.where(labels == range(3), 1, facts.other_class)


@pytest.mark.parametrize("name", sorted({*LOSSES, *NAMED}))
def test_a_record_agrees_with_the_loss_on_values(name):
    facts = NAMED[name]
    F, Y = examples(facts)
    assert facts.takes(Y, 3).all() and facts.takes(np.array([facts.example]), 3)
    for f, y, terms, slopes in zip(F, Y, facts.value(F, Y), facts.slope(F, Y)):
        outputs = [Value(x) for x in f]
        loss = loss_of(name, outputs, y.tolist())
        assert terms.sum() == pytest.approx(loss.data)
        assert slopes == pytest.approx(grad(loss, outputs))


@pytest.mark.parametrize("facts", NAMED.values(), ids=NAMED)
def test_the_best_constant_is_where_descent_ends(facts):
    F, Y = examples(facts)
    F = np.zeros_like(F)
    for step in range(1000):
        F -= facts.slope(F, Y).mean(axis=0) / (1 + step / 20)
    least = facts.value(F, Y).sum(axis=1).mean()
    assert facts.of_best_constant(Y).sum() == pytest.approx(least, abs=0.03)
