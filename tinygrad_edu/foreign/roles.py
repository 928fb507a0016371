"""Which attribute of someone else's node plays which role. A new name is one more word in USUAL."""

import inspect
from typing import Any

import numpy as np

from ..support.errors import REAL
from .errors import ReadError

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
_NUMBERS = "data", "grad"
_PRIVATE = {role: (*USUAL[role], *(f"_{name}" for name in USUAL[role])) for role in _NUMBERS}
_NO_NODES = (*REAL, np.ndarray, np.generic, list, tuple, type)


class Roles:
    """`names` gives the attributes that have none of the usual names, as in parents="inputs"."""

    def __init__(self, **names: str) -> None:
        if unknown := names.keys() - USUAL.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        self.names = names
        self.tried = USUAL | _PRIVATE | {role: (name,) for role, name in names.items()}
        self._node_types: set[type] = set()

    def find(self, node: Any, role: str) -> str:
        """The name of the attribute that plays this role, or ""."""
        for name in self.tried[role]:
            if hasattr(node, name):
                is_getter = role in _NUMBERS and inspect.ismethod(getattr(node, name))
                if not is_getter:
                    return name
        return ""

    def held(self, node: Any, role: str) -> Any:
        return getattr(node, self.find(node, role), None)

    def name(self, node: Any, role: str) -> str:
        if name := self.find(node, role):
            return name
        raise self.lacks(node, role)

    def lacks(self, node: Any, role: str) -> ReadError:
        return ReadError(
            f"cannot find the {role} of this {type(node).__name__}: it has none of the attributes "
            f'{", ".join(self.tried[role])}. Name yours with the keyword {role}="...", or the flag '
            f"--{role} of the command"
        )

    def is_node(self, thing: Any) -> bool:
        if type(thing) not in self._node_types:
            has_a_role = (self.find(thing, role) for role in (*_NUMBERS, "parents"))
            if isinstance(thing, _NO_NODES) or not any(has_a_role):
                return False
            self._node_types.add(type(thing))
        return True
