"""The settings with which each kind of data trains well, for the flags that are not given.

Toy sets train on the squared loss, with the classes as ±1, and on all rows at once. Over the seeds
0 to 39, the worst test accuracy is 94 % for moons, 96 % for xor and circles, and 99 % for spirals,
and the median is 100 %. For sine, whose noise has an RMS of 0.1, the worst RMS error is 0.18 and
the median 0.12. The species of the Palmer penguins reach 96.5 % at worst, and 98.8 % in the median.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ..data.encoding import Encoding
from ..data.table import Split, Table
from ..data.toy import toy_data
from ..support.named_losses import NAMED


@dataclass(frozen=True)
class Recipe:
    hidden: Sequence[int]
    epochs: int
    lr: float = 0.03  # for Adam
    activation: str = "tanh"
    loss: str | None = None  # None is the usual one for the data
    batch_size: int | None = None
    weight_decay: float = 0.0


# Each toy set's title, its number of rows, and its recipe.
TOYS = {
    "moons": ("Two moons", 200, Recipe([6], epochs=600)),
    "xor": ("XOR", 200, Recipe([6], epochs=400)),
    "circles": ("Circles", 200, Recipe([6], epochs=400)),
    "spirals": ("Two spirals", 400, Recipe([16, 8], epochs=1500, lr=0.02)),
    "sine": ("Noisy sine", 120, Recipe([8], epochs=2000)),
}


def toy_split(name: str, n: int, loss: str, seed: int) -> Split:
    """Toy data is not scaled, and its classes are named by the targets that the loss takes."""
    X, y = toy_data(name, n, seed)
    nin, signed = X.shape[1], NAMED[loss].other_class < 0
    classes = None if name == "sine" else ["-1" if signed else "0", "1"]
    names = ["x"] if nin == 1 else ["x1", "x2"]
    encoding = Encoding(names, [0] * nin, [1] * nin, classes=classes, loss=loss)
    y, cut = 2 * y - 1 if classes and signed else y, 3 * n // 4
    return Split((X[:cut], y[:cut]), (X[cut:], y[cut:]), encoding)


def recipe_for(table: Table) -> Recipe:
    """A wider net for more columns and classes, and fewer, larger steps for more rows."""
    rows, columns = table.X.shape
    # One-hot inputs let a network pick out single rows and learn their noise. More weight decay
    # prevents that, and the more rows there are, the less of it is needed.
    decay = min(max(round(4 / rows, 3), 0.001), 0.01) if table._categories else 0.001
    return Recipe(
        hidden=[8 if columns <= 12 and len(table.classes or ()) <= 4 else 32],
        epochs=min(max(2_000_000 // rows, 10), 200),
        lr=0.01,
        batch_size=max(32, rows // 200),
        weight_decay=decay,
    )
