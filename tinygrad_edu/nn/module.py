"""`Module`: anything that is called on one example and has parameters, which it finds by itself."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..autodiff.gradients import value_array
from ..autodiff.rows import Cell, row_type
from ..engine import Value
from ..support.arrays import Array, as_array, as_sequences
from ..support.attributes import write_all
from ..support.text import distinct, listing, printable
from ..tape.outputs import outputs_of

Slots = dict[str, NDArray[Any]]  # arrays of Values, under the keys of a `state_dict`
Part = tuple[str, "Module | NDArray[Any]"]
_SEARCHING: ContextVar[tuple[int, ...]] = ContextVar("searching", default=())


class Module:
    """A subclass defines `__call__`, and keeps its layers and Values in attributes.

    They may also lie in lists, tuples and dicts. A subclass may instead list its `parameters`.

    If it does, that list decides, `super().parameters()` adds nothing to it, and parameters are
    named by their labels. An MLP has its own list, so a subclass must add its further layers. A
    `Value(0)` in an attribute is taken for a parameter, so keep a state such as h in a local
    variable.
    """

    def __call__(self, x: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__(self, x)")

    def parameters(self) -> list[Value]:
        # For a subclass that lists its own, `super().parameters()` adds nothing.
        return [] if lists_its_own(self) else list(_found(self))

    def named_parameters(self) -> dict[str, Value]:
        if lists_its_own(self):
            names = {p: p.label or "p" for p in self.parameters()}
        else:
            names = _found(self)
        return dict(zip(distinct(names.values()), names))

    def zero_grad(self) -> None:
        for p in self.parameters():
            p.grad = 0.0

    def predict(self, X: Any) -> Any:
        """The raw outputs for rows of inputs: shaped (n,) for one output, else (n, k).

        With a list of scores per position, it is a list with an array (positions, k) for each row.
        """
        rows = as_sequences(X, self._fixed_inputs())
        return outputs_of(self, self.parameters(), *rows, row_type(X))

    def state_dict(self) -> dict[str, Array]:
        """Copies of the weights, under the keys that the same model has in PyTorch."""
        state, seen = {}, set[Value]()
        for key, slot in self._slots().items():
            # An attribute such as `self.row = self.table(i)` only points at weights from before.
            if key.rpartition(".")[2] in ("weight", "bias") or not seen.issuperset(slot.flat):
                state[key] = np.reshape([p.data for p in slot.flat], slot.shape)
            seen.update(slot.flat)
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Write the arrays of a `state_dict` into the weights: all of them, or on error none."""
        write_slots(self._slots(), state)

    def _fixed_inputs(self) -> int | None:
        """How many inputs it takes, where that is known without running it."""
        return None

    def _slots(self) -> Slots:
        """All the weights that it holds, listed or not, and any others that it lists."""
        slots: Slots = {}
        with parts(self) as found:
            for path, part in found:
                inner = part._slots() if isinstance(part, Module) else {"": part}
                slots |= {f"{path}.{key}" if key else path: slot for key, slot in inner.items()}
        held = {p for slot in slots.values() for p in slot.flat}
        listed = self.named_parameters() if lists_its_own(self) else {}
        return slots | {
            f"parameters.{k}": value_array(p) for k, p in listed.items() if p not in held
        }


def lists_its_own(model: Module) -> bool:
    return getattr(model.parameters, "__func__", None) is not Module.parameters


@contextmanager
def parts(model: Module) -> Iterator[list[Part]]:
    """The Modules and the arrays of leaf Values that a model holds itself, each with its path.

    Within the block, a part's link back to the model is not taken for a part of its own.
    """
    owners = _SEARCHING.get()
    seen = {id(model), *owners}

    def search(path: str, thing: Any) -> Iterator[Part]:
        if id(thing) in seen:
            return
        seen.add(id(thing))
        if isinstance(thing, Module):
            yield path, thing
        elif _shape(thing) is not None:
            yield path, value_array(thing)
        elif isinstance(thing, Mapping) or _is_sequence(thing):
            for key, item in thing.items() if isinstance(thing, Mapping) else enumerate(thing):
                if not isinstance(item, float | int | str):
                    yield from search(f"{path}.{key}", item)

    token = _SEARCHING.set((id(model), *owners))
    try:
        yield [part for name, thing in vars(model).items() for part in search(name, thing)]
    finally:
        _SEARCHING.reset(token)


def write_slots(slots: Slots, state: Mapping[str, Any]) -> None:
    arrays = {key: as_array(state[key], key) for key in slots if key in state}
    given = {p for key in arrays for p in slots[key].flat}
    faults = {
        "missing": [key for key, slot in slots.items() if not given.issuperset(slot.flat)],
        "not in the model": [printable(key) for key in state if key not in slots],
        "of another shape": [
            f"{key} has {array.shape} where the model has {slots[key].shape}"
            for key, array in arrays.items()
            if slots[key].shape not in (array.shape, (1, *array.shape))
        ],
    }
    if any(faults.values()):
        words = "; ".join(f"{kind}: {listing(keys, 12)}" for kind, keys in faults.items() if keys)
        raise ValueError(f"these weights do not fit the model, so none was changed. Keys {words}")
    first: dict[Value, tuple[str, float]] = {}
    for key, array in arrays.items():
        for p, data in zip(slots[key].flat, array.ravel().tolist()):
            if first.setdefault(p, (key, data))[1] != data:
                raise ValueError(
                    f"the model uses one weight in both {first[p][0]} and {key}, but these weights "
                    "give it two numbers, so none was changed"
                )
    write_all([*first], "data", [data for _, data in first.values()])


def _found(model: Module) -> dict[Value, str]:
    """Each parameter once, with its first path."""
    names: dict[Value, str] = {}
    with parts(model) as found:
        for path, part in found:
            if isinstance(part, Module):
                for name, p in part.named_parameters().items():
                    names.setdefault(p, f"{path}.{name}")
            else:
                for index, p in np.ndenumerate(part):
                    names.setdefault(p, path + "".join(f"[{i}]" for i in index))
    return names


def _is_sequence(thing: Any) -> bool:
    return isinstance(thing, list | tuple) or (
        isinstance(thing, np.ndarray) and thing.dtype == object and thing.ndim > 0
    )


def _shape(thing: Any) -> tuple[int, ...] | None:
    """The shape of a leaf Value or of a regular array of them, and otherwise None."""
    if isinstance(thing, Value):
        return None if thing.parents or isinstance(thing, Cell) else ()  # a Cell is data
    if not _is_sequence(thing) or not len(thing) or (first := _shape(thing[0])) is None:
        return None
    return (len(thing), *first) if all(_shape(item) == first for item in thing[1:]) else None


def n_inputs(model: Module) -> int | None:
    """How many inputs a Neuron, Layer or MLP takes. Of another Module it is not known."""
    return model._fixed_inputs() if isinstance(model, Module) else None
