from types import SimpleNamespace

import numpy as np
import pytest
from graphs import Node
from support import svg_texts

from tinygrad_edu import Value, backward_steps, chain_rule, draw_dot


@pytest.mark.parametrize("engine", [Value, Node])
def test_every_tool_takes_the_names_of_a_functions_variables(engine):
    a, b = engine(2.0), engine(3.0)
    c = a * b
    assert {"a", "b"} <= set(texts := svg_texts(draw_dot(c)))
    assert {"c = a × b", "c = b × a"} & set(texts)
    assert str(chain_rule(c, a)) == "∂c/∂a = 3"
    assert "a.grad += 3 × 1" in str(backward_steps(c))


def test_a_notebooks_own_variables_are_passed_over():
    shell = pytest.importorskip("IPython.core.interactiveshell").InteractiveShell()
    shell.run_cell("from tinygrad_edu import *\nx = Value(2)\nx * x", store_history=True)
    assert str(shell.run_cell("chain_rule(_, x)").result).startswith("∂v₂/∂x = ")


def test_paths_lead_through_attributes_lists_dicts_and_arrays():
    model = SimpleNamespace(parts=[{"w": Value(1)}], table=np.array([[Value(2)]]))
    steps = str(backward_steps(model.parts[0]["w"] * model.table[0, 0]))
    assert "model.parts[0]['w'] × model.table[0][0]" in steps


def test_a_label_wins_and_no_other_value_takes_its_name():
    a, b = Value(2, label="b"), Value(3)
    assert "v₃ = b × v₂ " in str(backward_steps(a * b))


def test_no_code_of_the_users_is_run_and_a_search_ends():
    class Trap(list):
        def refuse(self, *_):
            raise AssertionError("this was run")

        __iter__ = __len__ = __getitem__ = refuse

    class Lazy:
        weight = __class__ = property(Trap.refuse)
        __getattr__ = Trap.refuse

    lazy, w = Lazy(), [Value(2)]
    lazy.me, lazy.trap = lazy, Trap([w.pop()])
    a_lot = [[[object()]] * 1000 for _ in range(1000)]  # noqa: F841
    assert "lazy.trap[0]" in str(backward_steps(list.__getitem__(lazy.trap, 0) * 2))
