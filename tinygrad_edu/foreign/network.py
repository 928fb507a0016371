"""Someone else's network, on their engine or PyTorch's: its weights, and how to run it."""

import gc
import io
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any

import numpy as np

from ..support.arrays import Array
from ..support.randomness import keeping_random_state
from .dialect import Foreign
from .held import Held, Path, Weights, engine_of, is_torch, numbers_in, refilled

LISTERS = "parameters", "params", "get_parameters", "get_params"


class Theirs:
    def __init__(self, model: Any, **names: str) -> None:
        self.model, self.names, self.foreign = model, names, Foreign(**names)
        self.name = type(model).__name__
        self.held = Held(model, self.foreign)
        if any(type(node).__name__.startswith("Uninitialized") for node in self.held.nodes):
            raise ValueError("a lazy layer has no weights yet: call the model once first")
        has = [name for name in LISTERS if hasattr(model, name)]
        self.lister = max(has, key=lambda name: callable(getattr(model, name)), default="")
        self.form: Callable[[Any], Any] = np.ndarray.tolist  # how it takes a row of inputs
        self.x: Any = None  # a row as the user gave it, which is the first form to be tried
        self.entries: list[Any] = []  # what `parameters()` last gave
        self.rng = np.random.default_rng(0)

    def listed(self) -> list[Any]:
        """What `parameters()` gives, with any repeats."""
        given = getattr(self.model, self.lister, [])
        given = given() if callable(given) else given
        self.entries = list(given) if isinstance(given, Iterator | list | tuple) else [given]
        held = Held(self.entries, self.foreign)
        return [node for node in held.nodes for _ in held.paths[id(node)]]

    def leaves(self) -> list[Any]:
        """The nodes that it holds and that could be trained."""
        return [n for n in self.held.nodes if not self.is_computed(n) and not is_frozen(n)]

    def is_computed(self, node: Any) -> bool:
        if is_torch(node):
            return not node.is_leaf
        parents = self.foreign.held(node, "parents")
        many = isinstance(parents, list | tuple | set | dict)
        return many and any(parent is not None for parent in parents)

    def weights_of(self, nodes: list[Any]) -> Weights:
        """These nodes, once each, in the order in which the model holds them."""
        wanted = {id(node): node for node in nodes}
        ordered = [wanted.pop(id(node)) for node in self.held.nodes if id(node) in wanted]
        paths: list[Path] = [self.held.paths[id(node)][0] for node in ordered]
        if isinstance(self.model, list | tuple):  # bare parameters, as check_training takes them
            labels = (getattr(node, "label", "") for node in ordered)
            paths = [(str(a),) if a else ("parameters", *p) for a, p in zip(labels, paths)]
        paths += ((f"{self.lister}()", k) for k in range(len(wanted)))
        return Weights([*ordered, *wanted.values()], paths, self.foreign)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Run it quietly and without dropout. Its attributes and the generators are put back."""
        with ExitStack() as stack, redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            stack.enter_context(self.held.restoring())
            stack.enter_context(keeping_random_state())
            if torch := sys.modules.get("torch"):
                stack.callback(torch.set_rng_state, torch.get_rng_state())
                stack.enter_context(torch.enable_grad())
            if gc.isenabled():  # it would search a large graph again and again while that grows
                gc.disable()
                stack.callback(gc.enable)
            for holder in self.held.holders:
                if getattr(holder, "__dict__", {}).get("training") is True:
                    holder.training = False
            yield

    def learn_to_call(self, row: Array) -> Array:
        """Its outputs for the form of this row that suits it. If none does, the first error."""
        errors, results = [], {}
        given = [] if self.x is None else [self._as_given]
        if is_torch(self.x):
            given.append(lambda row: self._as_given(row)[None])
        for form in given + self._forms():
            self.form = form
            try:
                results[form] = self.outputs(row)
            except Exception as error:
                errors.append(error)
            if results and (self.foreign.is_node(self.x) or not self._takes_arrays()):
                break
        if not results:
            raise errors[0 if self.x_is_ready() else len(given)]
        self.form = min(results, key=lambda form: len(results[form]))  # a wrong shape may broadcast
        return results[self.form]

    def x_is_ready(self) -> bool:
        """Whether it can be expected to take x as it is. For arrays, a list must be converted."""
        arrays = self._takes_arrays() or any(map(is_torch, self.held.nodes))
        return self.foreign.is_node(self.x) or not arrays

    def _as_given(self, row: Array) -> Any:
        return refilled(self.x, row.reshape(numbers_in(self.x, self.foreign).shape), self.foreign)

    def _takes_arrays(self) -> bool:
        node = next(iter(self.held.nodes), None)
        return not is_torch(node) and isinstance(self.foreign.held(node, "data"), np.ndarray)

    def _forms(self) -> list[Callable[[Any], Any]]:
        if not self.held.nodes:
            return [np.ndarray.tolist]
        node = next(iter(self.leaves()), self.held.nodes[0])
        if is_torch(node):
            tensor = node.new_tensor
            return [
                tensor,
                lambda x: tensor(x[None]),
                lambda x: tensor(x).long(),
                lambda x: tensor(x[None]).long(),
            ]
        make = engine_of(node, self.foreign)

        def nodes(x: Any) -> Any:
            return [nodes(item) for item in x] if x.ndim else make(float(x))

        plain: list[Any] = [np.ndarray.tolist, nodes, np.array, np.ndarray.item]
        plain.append(lambda x: [x.tolist()])  # a batch of one
        if self._takes_arrays():
            return [lambda x: make(x[None] * 1.0), make, lambda x: make(x[:, None] * 1.0), *plain]
        return plain

    def run(self, row: Array) -> list[Any]:
        """Its outputs as a flat list, of nodes or of plain numbers."""
        gc.collect(0)  # the graph of the run before
        forward = self.model if callable(self.model) else self.model.forward
        return _flat(forward(self.form(row.copy())))

    def outputs(self, row: Array) -> Array:
        return self.numbers(self.run(row))

    def numbers(self, outputs: list[Any]) -> Array:
        if not outputs:
            raise NoOutput(f"{self.name} returns None, or an empty list")
        return np.concatenate([numbers_in(out, self.foreign).ravel() for out in outputs])

    def random_weights(self, n: int) -> Array:
        """Of both signs, and of a size at which units bend but do not saturate."""
        return self.rng.normal(size=n) * 1.5 / n**0.25  # type: ignore[no-any-return]


class NoOutput(TypeError):
    pass


def is_frozen(node: Any) -> bool:
    return getattr(node, "requires_grad", True) is False


def _flat(result: Any) -> list[Any]:
    result = list(result.values()) if isinstance(result, dict) else result
    result = list(result.flat) if isinstance(result, np.ndarray) else result
    if isinstance(result, list | tuple | Iterator):
        return [out for item in result for out in _flat(item)]
    return [] if result is None else [result]  # (scores, None) is usual without targets
