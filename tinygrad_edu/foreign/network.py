"""Someone else's network, on their engine or PyTorch's: its weights, and how to run it."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np

from ..support.arrays import Array
from ..support.collector import collector_paused
from .dialect import Dialect
from .errors import ReadError, TheirError, quietly, their_code
from .held import Held, Path
from .nodes import dialect_of, numbers_in, refilled
from .pytorch import is_torch, trainable
from .roles import Roles
from .weights import Weights

LISTERS = "parameters", "params", "get_parameters", "get_params"


class NoOutput(Exception):
    """Their network returns nothing."""


class Layers:
    """A plain list of layers as a network."""

    def __init__(self, layers: Sequence[Any]) -> None:
        self.layers = layers

    def __call__(self, x: Any) -> Any:
        for layer in self.layers:
            x = getattr(layer, call_of(layer))(x)
        return x


def call_of(model: Any) -> str:
    """The name of the method that runs it, or ""."""
    methods = (name for name in ("forward", "predict") if callable(getattr(model, name, None)))
    return "__call__" if callable(model) else next(methods, "")


class Network:
    def __init__(self, model: Any, roles: Roles, most: float = float("inf")) -> None:
        are_layers = isinstance(model, list | tuple) and model and all(map(call_of, model))
        self.model = Layers(model) if are_layers else trainable(model)
        self.roles, self.name = roles, getattr(model, "__name__", None) or type(self.model).__name__
        self.held = Held(self.model, roles, most)
        has = [name for name in LISTERS if hasattr(model, name)]
        self.lister = max(has, key=lambda name: callable(getattr(model, name)), default="")
        self.form: Callable[[Any], Any] = np.ndarray.tolist  # how it takes a row of inputs
        self.x: Any = None  # a row as the user gave it, which is the first form to be tried
        self.entries: list[Any] = []  # what `parameters()` last gave
        self.rng = np.random.default_rng(0)
        self._resting: list[Any] = []  # the parts whose `training` is switched off

    @cached_property
    def dialect(self) -> Dialect:
        nodes = self.held.nodes or self.listed()
        if not nodes:
            raise ReadError("it holds no nodes that have .data, .grad, and + or *")
        trained = [node for node in nodes if getattr(node, "requires_grad", True)] or nodes
        first = (dialect_of(node, self.roles) for node in trained[:2])  # a bias may be one number
        return max(first, key=lambda dialect: dialect.holds_arrays)

    def look_again(self) -> None:
        """A call may have made weights, or replaced them."""
        self.held = Held(self.model, self.roles)

    def listed(self) -> list[Any]:
        """What `parameters()` gives, with any repeats."""
        with their_code():
            given = getattr(self.model, self.lister, [])
            given = given() if callable(given) else given
            self.entries = list(given) if isinstance(given, Iterator | list | tuple) else [given]
        held = Held(self.entries, self.roles)
        return [node for node in held.nodes for _ in held.paths[id(node)]]

    def leaves(self) -> list[Any]:
        """The nodes that it holds and that could be trained."""
        nodes = self.held.nodes
        return [n for n in nodes if not (self.dialect.is_computed(n) or self.dialect.is_frozen(n))]

    def weights_of(self, nodes: list[Any]) -> Weights:
        """These nodes, once each, in the order in which the model holds them."""
        wanted = {id(node): node for node in nodes}
        ordered = [wanted.pop(id(node)) for node in self.held.nodes if id(node) in wanted]
        paths: list[Path] = [self.held.paths[id(node)][0] for node in ordered]
        if isinstance(self.model, list | tuple):  # bare parameters, as check_training takes them
            labels = (getattr(node, "label", "") for node in ordered)
            paths = [(str(a),) if a else ("parameters", *p) for a, p in zip(labels, paths)]
        paths += ((f"{self.lister}()", k) for k in range(len(wanted)))
        return Weights([*ordered, *wanted.values()], paths, self.dialect)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Run it quietly and without dropout. Afterwards all that it holds is as it was."""
        with quietly(), collector_paused(), self.held.restoring(), ExitStack() as stack:
            if self.held.nodes:
                stack.enter_context(self.dialect.borrowing(self.held.nodes))
            self._resting = [h for h in self.held.holders if getattr(h, "training", None) is True]
            for holder in self._resting:
                holder.training = False
            yield

    def learn_to_call(self, row: Array) -> Array:
        """Its outputs for the form of this row that suits it. If none does, the first error."""
        errors, results = [], {}
        given = [] if self.x is None else [self._as_given]
        if is_torch(self.x):
            given.append(lambda row: self._as_given(row)[None])
        may_broadcast = self._takes_arrays() and not self.roles.is_node(self.x)
        for form in given + (self.dialect.input_forms() if self.held.nodes else [self.form]):
            self.form = form
            try:
                results[form] = self.outputs(row)
            except (TheirError, ReadError, NoOutput) as error:
                errors.append(error)
            if results and not (may_broadcast and not is_torch(self.dialect.node)):
                break
        if not results:
            raise errors[0 if self.x_is_ready() else len(given)]
        self.form = min(results, key=lambda form: len(results[form]))
        if (
            self._resting
            and self.held.nodes
            and not self.dialect.is_trusted
            and not self._has_gradients(row)
        ):
            return self._wake(row)
        return results[self.form]

    def _has_gradients(self, row: Array) -> bool:
        with suppress(TheirError, ReadError), self.dialect.restoring(self.held.nodes, "grad"):
            outputs, weights = self.run(row), self.weights_of(self.leaves())
            dout = self.rng.normal(size=len(self.numbers(outputs)))
            return bool(self.gradients(weights, outputs, dout).any())
        return False

    def _wake(self, row: Array) -> Array:
        """Some build a graph only while training. Parts without weights, like dropout, rest on."""
        for holder in self._resting:
            holder.training = bool(Held(holder, self.roles).nodes)
        self._resting = []
        return self.outputs(row)

    def x_is_ready(self) -> bool:
        """Whether it can be expected to take x as it is. For arrays, a list must be converted."""
        return self.roles.is_node(self.x) or not self._takes_arrays()

    def _as_given(self, row: Array) -> Any:
        return refilled(self.x, row.reshape(numbers_in(self.x, self.roles).shape), self.roles)

    def _takes_arrays(self) -> bool:
        return bool(self.held.nodes) and self.dialect.holds_arrays

    def run(self, row: Array) -> list[Any]:
        """Its outputs as a flat list, of nodes or of plain numbers."""
        gc.collect(0)  # the graph of the run before
        with their_code():
            outputs = flat(getattr(self.model, call_of(self.model))(self.form(row.copy())))
        if not outputs:
            raise NoOutput(f"{self.name} returns None, or an empty list")
        return outputs

    def outputs(self, row: Array) -> Array:
        return self.numbers(self.run(row))

    def numbers(self, outputs: list[Any]) -> Array:
        return np.concatenate([numbers_in(out, self.roles).ravel() for out in outputs])

    def main_output(self, outputs: list[Any]) -> Array:
        """Single numbers as one row. Of several arrays, such as an LSTM gives, the first."""
        first = numbers_in(outputs[0], self.roles)
        return first if first.size != 1 or len(outputs) == 1 else self.numbers(outputs)

    def gradients(self, weights: Weights, outputs: list[Any], dout: Array) -> Array:
        """What their own backward gives the weights, if the flat outputs' gradient is `dout`."""
        weights.write("grad", np.zeros(len(weights)))
        arrays = [numbers_in(out, self.roles) for out in outputs]
        douts = np.split(dout, np.cumsum([array.size for array in arrays])[:-1])
        shares = zip(outputs, map(np.reshape, douts, map(np.shape, arrays)))
        if live := [(out, share) for out, share in shares if self.dialect.can_go_back_from(out)]:
            self.dialect.pull_back(*zip(*live))
        return weights.read("grad")

    def random_weights(self, n: int) -> Array:
        """Of both signs, and of a size at which activations curve but do not saturate."""
        return self.rng.normal(size=n) * 1.5 / n**0.25  # type: ignore[no-any-return]


def flat(result: Any) -> list[Any]:
    result = list(result.values()) if isinstance(result, dict) else result
    result = list(result.flat) if isinstance(result, np.ndarray) else result
    if isinstance(result, list | tuple | Iterator):
        return [out for item in result for out in flat(item)]
    return [] if result is None else [result]  # (scores, None) is usual without targets
