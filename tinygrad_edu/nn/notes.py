"""Each neuron notes what it computed, while a report or a picture is listening."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..autodiff.ops import Number
from ..engine import Value
from .matrices import NeuronBase

Note = tuple[NeuronBase, list[Number], Value, Value]  # the neuron, x, z and h
_NOTES: ContextVar[list[Note] | None] = ContextVar("notes", default=None)


def note(neuron: NeuronBase, x: list[Number], z: Value, h: Value) -> None:
    if (notes := _NOTES.get()) is not None:
        notes.append((neuron, list(x), z, h))


@contextmanager
def listening() -> Iterator[list[Note]]:
    notes: list[Note] = []
    token = _NOTES.set(notes)
    try:
        yield notes
    finally:
        _NOTES.reset(token)
