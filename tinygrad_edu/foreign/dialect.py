"""Read a node of someone else's engine, whatever its attributes are called."""

import inspect
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ..support.arrays import Array
from ..support.errors import REAL

USUAL = {
    "data": ("data", "value", "val", "v"),
    "grad": ("grad", "gradient"),
    "backward": ("backward", "backprop"),
    "parents": (
        "_prev", "_children", "_childs", "_operands", "parents", "_parents", "children", "prev",
    ),
    "op": ("_op", "op", "_operation", "operation"),
    "slopes": ("_local_grads", "local_grads"),
    "push": ("_backward", "_backprop", "backward_fn", "_backward_fn", "grad_fn", "_grad_fn"),
}  # fmt: skip
_USUAL_OR_PRIVATE = USUAL | {
    role: (*USUAL[role], *(f"_{name}" for name in USUAL[role])) for role in ("data", "grad")
}


class HoldsArrayError(TypeError, ValueError):
    """A node holds an array, where one number is wanted."""


class Foreign:
    """`names` gives the attributes that have none of the usual names, as in parents="inputs"."""

    def __init__(self, **names: str) -> None:
        if unknown := names.keys() - USUAL.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        self.tried = _USUAL_OR_PRIVATE | {role: (name,) for role, name in names.items()}

    def find(self, node: Any, role: str) -> str:
        """The name of the attribute that plays this role, or ""."""
        for name in self.tried[role]:
            if hasattr(node, name):
                getter = role in ("data", "grad") and inspect.ismethod(getattr(node, name))
                if not getter:
                    return name
        return ""

    def held(self, node: Any, role: str) -> Any:
        return getattr(node, self.find(node, role), None)

    def name(self, node: Any, role: str) -> str:
        if name := self.find(node, role):
            return name
        if hasattr(node, "new_tensor"):
            raise TypeError("PyTorch's graph cannot be read. error_flow takes a stack of Linears")
        raise TypeError(
            f"cannot find the {role} of this {type(node).__name__}: it has none of the attributes "
            f'{", ".join(self.tried[role])}. Name yours with the keyword {role}="...", or the flag '
            f"--{role} of the command"
        )

    def is_node(self, thing: Any) -> bool:
        plain = isinstance(thing, (*REAL, np.ndarray, np.generic, list, tuple, type))
        return not plain and any(self.find(thing, role) for role in ("data", "grad", "parents"))

    def get(self, node: Any, role: str) -> float:
        """The node's data or grad as a float. A gradient of None is 0."""
        number = getattr(node, self.name(node, role))
        number = 0 if number is None and role == "grad" else number
        number = np.array(number) if isinstance(number, list) else number
        if math.prod(shape := tuple(getattr(number, "shape", ()))) != 1:
            raise HoldsArrayError(
                f"this {type(node).__name__} holds an array of the shape {shape}, but this tool "
                "follows single numbers. check_engine, gradcheck and draw_dot take arrays"
            )
        return float(number.item() if hasattr(number, "item") else number)

    def array(self, node: Any, role: str) -> Array:
        """A copy of the node's data or grad. One that is a node itself gives its data."""
        held = getattr(node, self.name(node, role))
        held = held.detach().cpu().numpy() if hasattr(held, "new_tensor") else held  # PyTorch's
        if self.is_node(held) and role == "grad":
            return self.array(held, "data")
        array = np.array(0.0 if held is None and role == "grad" else held)
        return array if array.dtype.kind == "f" else array.astype(float)

    def op(self, node: Any) -> str:
        op = self.held(node, "op") or ""
        return op if isinstance(op, str) else getattr(op, "__name__", type(op).__name__)

    def set(self, node: Any, role: str, number: float) -> None:
        old = getattr(node, name := self.name(node, role))
        setattr(
            node, name, np.full(old.shape, float(number)) if isinstance(old, np.ndarray) else number
        )

    @contextmanager
    def restoring(self, nodes: Iterable[Any], role: str) -> Iterator[None]:
        saved = [
            (node, self.name(node, role), getattr(node, self.name(node, role))) for node in nodes
        ]
        try:
            yield
        finally:
            for node, name, old in saved:
                setattr(node, name, old)

    @contextmanager
    def stopping_at(self, parents: Iterable[Any], push: Any) -> Iterator[None]:
        """A step that calls its parents' own steps in turn gets no further than these parents."""

        def receive(parent: Any, *share: float) -> None:
            self.set(parent, "grad", self.get(parent, "grad") + sum(share))

        called = getattr(getattr(push, "__code__", None), "co_names", ())
        names = {*called} & {*self.tried["backward"], *self.tried["push"]}
        saved = [(vars(parent), dict(vars(parent))) for parent in parents] if names else []
        try:
            for parent, name in product(parents, names):
                vars(parent)[name] = partial(receive, parent)
            yield
        finally:
            for (now, before), name in product(saved, names):
                now.pop(name, None)
                now.update({name: before[name]} if name in before else {})

    def edges(self, node: Any) -> list[tuple[Any, Any]]:
        """Each parent with its slope, which is None unless the node stores it."""
        held = getattr(node, self.name(node, "parents")) or ()
        held = held() if callable(held) else held
        if not isinstance(held, Iterable):
            raise TypeError(f"the parents must be a set, a tuple or a list, not {held!r}")
        items = list(held.items() if isinstance(held, Mapping) else held)
        slopes = self.held(node, "slopes")
        if not isinstance(slopes, list | tuple) or len(slopes) != len(items):
            slopes = [None] * len(items)
        pairs = (
            item if isinstance(item, list | tuple) else (item, s) for item, s in zip(items, slopes)
        )
        pairs = ((a, b) if self.is_node(a) else (b, a) for a, b, *_ in pairs)
        return [(parent, slope) for parent, slope in pairs if self.is_node(parent)]


def arguments(method: Any, upstream: float) -> tuple[float, ...]:
    """Some engines want to be handed the gradient, and others read it from the node."""
    try:
        inspect.signature(method).bind()
    except TypeError:
        return (upstream,)
    return ()
