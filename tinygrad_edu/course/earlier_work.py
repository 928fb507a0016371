"""Stand-ins for the work of an earlier week. They lean on the library, so they are no solutions."""

from collections.abc import Callable, Sequence
from graphlib import TopologicalSorter
from typing import Any

from .. import rules
from ..nn import MLP


class Week1Value:
    """What the first week ends with: `+` and `*`, also with plain numbers, and `backward`."""

    def __init__(self, data: float, parents: Sequence[Any] = (), op: str = "") -> None:
        if hasattr(parents, "grad"):
            raise TypeError(
                "the parents must be a tuple, and a tuple of one needs a comma: (self,)"
            )
        self.data, self.grad, self._prev, self._op = data, 0.0, parents, op
        self._backward: Callable[[], None] = lambda: None

    def __repr__(self) -> str:
        return f"{type(self).__name__}(data={self.data}, grad={self.grad})"

    def __add__(self, other: Any) -> "Week1Value":
        return self._apply("+", rules.add, other)

    def __mul__(self, other: Any) -> "Week1Value":
        return self._apply("*", rules.mul, other)

    __radd__, __rmul__ = __add__, __mul__

    def _apply(self, op: str, rule: Callable[..., Sequence[float]], other: Any) -> "Week1Value":
        parents = self, other if hasattr(other, "grad") else type(self)(other)
        data, *slopes = rule(*(parent.data for parent in parents))
        out = type(self)(data, parents, op)

        def hand_on() -> None:
            for parent, slope in zip(parents, slopes):
                parent.grad += slope * out.grad

        out._backward = hand_on
        return out

    def backward(self) -> None:
        graph, waiting = {}, [self]
        while waiting:
            if (node := waiting.pop()) not in graph:
                graph[node] = node._prev
                waiting += node._prev
        self.grad = self.grad * 0 + 1  # in the shape that it has, since week 5 has arrays
        for node in reversed([*TopologicalSorter(graph).static_order()]):
            node._backward()


class Week2MLP(MLP):
    """What the second week ends with: tanh in the hidden layers, and a list of outputs."""

    def __init__(self, nin: int, nouts: Sequence[int]) -> None:
        super().__init__(nin, nouts, activation="tanh")

    def __call__(self, x: Any) -> list[Any]:
        outputs = super().__call__(x)
        return outputs if isinstance(outputs, list) else [outputs]
