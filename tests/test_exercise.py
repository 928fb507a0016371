from pathlib import Path

import jupytext
import networks
import pytest

PATH = Path(__file__).parents[1] / "examples/exercise/your_engine.py"
SOLVED = networks.source("h[0] if len(h) == 1 else h", "h") + networks.TRAIN
ENGINE = SOLVED[: SOLVED.index("import random")]


def run(answers):
    """As a notebook, with the answers typed in after each cell of stubs."""
    variables = {}
    for cell in jupytext.read(PATH).cells:
        if cell.cell_type == "code":
            exec(cell.source, variables)
            if "raise NotImplementedError" in cell.source:
                exec(answers[len(ENGINE) :] if "class MLP" in cell.source else ENGINE, variables)
    return [[slip.kind for slip in report.slips] for report in variables["reports"]]


def test_the_solved_exercise_learns_xor(capsys):
    assert run(SOLVED) == [[]] * 4
    outputs = eval(capsys.readouterr().out.rpartition("gives")[2])
    assert outputs == pytest.approx([0, 1, 1, 0], abs=0.05)


def test_it_stops_at_the_step_that_is_unwritten_or_wrong(capsys):
    assert run(SOLVED[: SOLVED.index("class Layer")]) == [[]]
    assert "Step 8 is still to be written" in capsys.readouterr().out
    assert run(SOLVED.replace("h = layer(h)", "h = layer(x)")) == [[], [], ["unused"]]
