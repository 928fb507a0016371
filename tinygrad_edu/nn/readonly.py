"""An array that refuses writes, and says what to do instead."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..support.arrays import Array


class _Snapshot(np.ndarray[Any, Any]):
    """An array that says what to do when it refuses a write. What is computed from it is plain."""

    def _check(self) -> None:
        if not self.flags.writeable:
            raise ValueError(
                "a layer's arrays are read-only copies. Assign a whole one, as in "
                "layer.W = layer.W - lr * layer.dW, or one weight, as in layer.neurons[0].w[0] = 1."
            )

    def __setitem__(self, index: Any, new: Any) -> None:
        self._check()
        super().__setitem__(index, new)

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        if out := options.get("out"):
            if any(array is self for array in out):
                self._check()
            options["out"] = tuple(map(_plain, out))
        return getattr(ufunc, method)(*map(_plain, inputs), **options)

    def __repr__(self) -> str:
        return repr(_plain(self))


def _plain(x: Any) -> Any:
    return np.asarray(x) if isinstance(x, _Snapshot) else x


def snapshot(numbers: Iterable[Any]) -> Array:
    """A read-only array, so that `layer.W[0, 0] = 1` raises where it would otherwise be lost."""
    array = np.array(list(numbers), dtype=float)
    array.flags.writeable = False
    return array.view(_Snapshot)
