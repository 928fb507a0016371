"""The dialect of a node, and the numbers in a node, a tensor, a number or lists of them."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

from ..support.arrays import Array
from ..support.errors import REAL
from ..support.text import vector
from .dialect import Dialect
from .pytorch import PyTorch, is_torch
from .roles import Roles


def dialect_of(node: Any, roles: Roles, make: Callable[..., Any] | None = None) -> Dialect:
    """An engine that new names in roles.py do not cover gets a subclass, and a case here."""
    return (PyTorch if is_torch(node) else Dialect)(node, roles, make)


def numbers_in(thing: Any, roles: Roles) -> Array:
    """A copy of them, in float64."""
    if isinstance(thing, (np.ndarray, *REAL)) and np.asarray(thing).dtype != object:
        return np.array(thing, float)
    if isinstance(thing, list | tuple | np.ndarray):
        return np.array([numbers_in(item, roles) for item in thing])
    return dialect_of(thing, roles).array(thing, "data").astype(float)


def rows_in(data: Any, name: str, roles: Roles) -> list[Array]:
    """The rows of an array, a tensor, a data frame or a list. They may differ in length."""
    try:
        data = np.asarray(data) if hasattr(data, "iloc") or isinstance(data, range) else data
        whole = data if isinstance(data, list | tuple) else numbers_in(data, roles)
        rows = [numbers_in(row, roles) for row in whole]
    except (TypeError, ValueError):
        what = "an array, a tensor or a list, with a row of numbers for each example"
        is_table = isinstance(data, list | tuple | np.ndarray)
        fault = "holds something else" if is_table else f"is a {type(data).__name__}"
        raise TypeError(f"{name} must be {what}, but {fault}") from None
    if not rows or not rows[0].size:
        raise ValueError(f"{name} is empty")
    for k, row in enumerate(rows):
        if not np.isfinite(row).all():
            raise ValueError(f"{name}[{k}] is {vector(row.ravel())}, but must be finite")
    return rows


def refilled(thing: Any, numbers: Array, roles: Roles) -> Any:
    """The reverse of `numbers_in`. Integers become floats only where they must."""
    if isinstance(thing, list | tuple) or getattr(thing, "dtype", None) == "O":
        items = [refilled(old, new, roles) for old, new in zip(thing, numbers, strict=True)]
        return np.array(items) if isinstance(thing, np.ndarray) else type(thing)(items)
    if is_torch(thing):
        return dialect_of(thing, roles).held_like(thing, numbers)
    if roles.is_node(thing):
        node, name = deepcopy(thing), roles.name(thing, "data")
        if not np.array_equal(numbers, numbers_in(node, roles)):
            setattr(node, name, refilled(getattr(node, name), numbers, roles))
        return node
    cast = numbers.astype(np.asarray(thing).dtype)
    cast = cast if cast.dtype.kind == "f" or (cast == numbers).all() else numbers
    return cast if isinstance(thing, np.ndarray) else cast.item()
