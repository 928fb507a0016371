"""What each week holds."""

from pathlib import Path
from typing import NamedTuple

_HERE = Path(__file__).parent
# The wheel carries the folder `examples` here. In a checkout it lies beside the package.
EXAMPLES = _HERE / "examples" if (_HERE / "examples").is_dir() else _HERE.parents[1] / "examples"


class Week(NamedTuple):
    claim: str
    lessons: list[int]
    folder: str  # of its exercise and its steps, within EXAMPLES
    link: str  # into the lab
    in_the_lab: str
    slides: str  # the flags of `tinygrad-edu flow` that give their network


WEEKS = {
    1: Week(
        "Backpropagation is the chain rule, one node at a time",
        [1, 2],
        "exercise/week1",
        "#data=moons&hidden=0&optimizer=sgd&lr=0.1&batch-size=1",
        "Press **One step**, and check its sum by hand.",
        "--hidden 0",
    ),
    2: Week(
        "Without an activation, many layers are one; with it, they compute XOR",
        [3, 4],
        "exercise/week2",
        "#data=moons&hidden=8,8,8&activation=linear&epochs=200",
        "Train, then choose tanh and train again.",
        "--input 1,1",
    ),
    3: Week(
        "A hidden layer gets the output's error, times its weight and its slope",
        [5],
        "worksheet",
        "#data=xor&hidden=2&activation=relu&weights=1,1,-1,-1,0,0,-1,-1,1",
        "Click a point, and read its δ table.",
        "--hidden 2 --activation tanh --input 0.5,-1",
    ),
    4: Week(
        "Learning is a small step against the gradient, repeated",
        [6, 10],
        "exercise/week4",
        "#data=moons&optimizer=sgd&lr=2",
        "Find the largest rate that still works.",
        "--hidden 0 --loss logistic --input 0.5,-1 --target 1",
    ),
    5: Week(
        "Hidden layers learn features, and can learn too much",
        [7, 8, 9, 11, 15],
        "exercise/week5",
        "#data=spirals&hidden=8,8,8&activation=relu",
        "Watch **What the output neuron sees** as it trains.",
        "--hidden 0 --outputs 2 --input 0.5,-1 --target 1,0",
    ),
    6: Week(
        "A GPT is the same sums and products",
        [12, 13, 14],
        "exercise/week6",
        "#data=circles&hidden=8,8,8,8&activation=sigmoid",
        "See how little error reaches the first layer, which is why a GPT has short cuts.",
        "--hidden 1,1,1 --activation sigmoid --input 1 --target 1",
    ),
}
EXAM = "--hidden 3 --activation relu --seed 4 --input -2,1 --target 2"


def steps_of_week(week: int) -> Path:
    """The file of steps that the course comes with, for `check_steps`."""
    if week not in WEEKS:
        raise ValueError(f"the weeks are 1 to {len(WEEKS)}, but got {week!r}")
    return EXAMPLES / WEEKS[week].folder / "steps.py"
