"""`gradcheck` for the nodes of a student's engine of arrays."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from ...foreign.dialect import Foreign, arguments
from ...support.attributes import replaced
from ...support.text import distinct, printable
from ..gradient_report import Report, Row
from .patterns import MOST_ENTRIES, fits
from .slopes import Arrays, Function, Mover


def check_nodes(f: Callable[[], Any], wrt: Any, foreign: Foreign) -> Report:
    wrt = wrt if isinstance(wrt, Mapping | list) else [wrt]
    listed = list(wrt.values()) if isinstance(wrt, Mapping) else wrt
    labels = list(wrt) if isinstance(wrt, Mapping) else [getattr(v, "label", "") for v in wrt]
    names = distinct(printable(label or f"wrt[{k}]") for k, label in enumerate(labels))
    nodes = dict(zip(names, listed))
    home = {name: foreign.array(node, "data").astype(float) for name, node in nodes.items()}

    def forward(inputs: Arrays) -> Any:
        with ExitStack() as stack:
            for name, node in nodes.items():
                if inputs[name] is not home[name]:
                    moved = _like(foreign.held(node, "data"), inputs[name])
                    stack.enter_context(replaced([node], foreign.name(node, "data"), [moved]))
            return foreign.array(f(), "data")

    if (loss := forward(home)).size != 1:
        raise ValueError(f"f must return one number, but its result has the shape {loss.shape}")
    if (again := forward(home)) != loss:
        raise ValueError(f"f gave {loss.item()} and then {again.item()}: it must not be random")
    function, gradients = Function(home, forward, lambda *_: {}), _gradients(f, nodes, foreign)
    rows = [row for name in nodes for row in _rows(Mover(function, name), gradients[name])]
    total = sum(x.size for x in home.values())
    remarks = [f"Differences were taken for {len(rows):,} of the {total:,} entries."]
    remarks = remarks if any(x.size > MOST_ENTRIES for x in home.values()) else []
    if any(row.status == "wrong" for row in rows):
        remarks.append("To find the op that is at fault, give your class to check_engine.")
    return Report(rows, None, tuple(remarks))


def _gradients(f: Callable[[], Any], nodes: Mapping[str, Any], foreign: Foreign) -> Arrays:
    with ExitStack() as stack:
        for node in nodes.values():
            old = foreign.held(node, "grad")
            zero = None if old is None else _like(old, 0 * foreign.array(node, "data"))
            stack.enter_context(replaced([node], foreign.name(node, "grad"), [zero]))
        backward = getattr(root := f(), foreign.name(root, "backward"))
        backward(*arguments(backward, 1.0))
        return {name: foreign.array(node, "grad") for name, node in nodes.items()}


def _like(old: Any, numbers: Any) -> Any:
    """The numbers, held as `old` holds its own."""
    if hasattr(old, "new_tensor"):  # PyTorch's
        return old.new_tensor(numbers)
    if isinstance(old, np.ndarray | np.generic):
        return np.array(numbers, old.dtype if old.dtype.kind == "f" else float)
    if isinstance(old, list):
        return numbers.tolist()
    return type(old)(np.array(numbers)) if hasattr(old, "grad") else numbers.flat[0].item()


def _rows(mover: Mover, gradient: Any) -> Iterator[Row]:
    name, x = mover.name, mover.x
    if not fits(gradient.shape, x.shape):
        note = f"it has the shape {x.shape}, but its gradient has {gradient.shape}"
        yield Row(name, "wrong", float("nan"), note=note)
        return
    entries = np.sort(np.random.default_rng(0).permutation(x.size)[:MOST_ENTRIES])
    (true,), (slack,) = mover.jacobian(entries)
    for j, numeric, error in zip(entries, true.tolist(), slack.tolist()):
        claim, index = float(gradient.flat[j]), ", ".join(map(str, np.unravel_index(j, x.shape)))
        status = "ok" if error <= 0.05 * abs(true).max() + 1e-6 else "unresolved"
        status = "kink" if error == np.inf else status if abs(claim - numeric) <= error else "wrong"
        yield Row(f"{name}[{index}]" if x.ndim else name, status, claim, None, numeric, error)
