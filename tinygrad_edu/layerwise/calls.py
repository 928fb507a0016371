"""Run the real `model(x)`, and note each call of a layer. Reports and pictures read that list."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import is_
from typing import Any, NamedTuple

from ..autodiff.formulas import before_detach
from ..autodiff.gradients import above, behind
from ..autodiff.ops import Number, as_list
from ..autodiff.rows import Cell, cells
from ..engine import Value, topological_order
from ..nn.activations import name_of
from ..nn.layers import MLP
from ..nn.matrices import LayerBase, MLPBase, NeuronBase, layer_of, plain_layers
from ..nn.module import Module, parts
from ..nn.notes import listening
from ..support.text import listing, printable

_UNNAMED = "unnamed layer"
LIST_THEM = "List them there. To freeze a layer on purpose, leave it out of the optimiser instead."


@dataclass(eq=False)
class Call:
    path: str  # of the layer in the model
    layer: LayerBase
    inputs: list[Number]
    z: list[Value]
    h: list[Value]
    turn: int = 1  # this is call `turn` of `turns` of that layer
    turns: int = 1

    @property
    def name(self) -> str:
        return self.path if self.turns == 1 else f"{self.path}, call {self.turn}"


class Run(NamedTuple):
    x: list[Value]
    calls: list[Call]
    result: Any  # as the model returned it
    outputs: list[Any]  # the same as a flat list

    @property
    def is_chain(self) -> bool:
        """Whether each layer feeds the next and nothing else happens, as in an MLP."""
        given = [self.x, *(call.h for call in self.calls)]
        taken = [*(call.inputs for call in self.calls), self.outputs]
        once = all(call.turns == 1 for call in self.calls)
        by_position = isinstance(self.result, list | tuple) and not _same(self.result, taken[-1])
        return bool(self.calls) and once and not by_position and all(map(_same, given, taken))

    @property
    def is_mlp(self) -> bool:
        """Whether it is a chain whose layers go by their numbers, and have no names to show."""
        numbered = all(call.path == f"layer {k}" for k, call in enumerate(self.calls, 1))
        return numbered and self.is_chain

    @property
    def chain(self) -> list[LayerBase]:
        return [call.layer for call in self.calls] if self.is_chain else []


def run(model: Module, x: Sequence[float], owners: dict[int, str] | None = None) -> Run:
    """`owners` is `layer_paths(model)`, which a caller with many rows need find only once."""
    with listening() as notes:
        inputs, result = _forward(model, x)
    owners = layer_paths(model) if owners is None else owners
    calls: list[Call] = []
    for neuron, given, z, h in notes:
        path, last = owners.get(id(neuron), _UNNAMED), calls[-1] if calls else None
        goes_on = last and last.path == path and neuron is not last.layer.neurons[0]
        if not (goes_on and last and _same(last.inputs, given)):
            calls.append(Call(path, layer_of([]), given, [], []))
        for numbers, new in zip(
            (calls[-1].layer.neurons, calls[-1].z, calls[-1].h), (neuron, z, h)
        ):
            numbers.append(new)
    for same_layer in by_layer(calls):
        for turn, call in enumerate(same_layer, 1):
            call.turn, call.turns = turn, len(same_layer)
    done = Run(inputs, calls, result, flat(result))
    if not done.is_chain and any(call.z[0] is call.h[0] for call in calls):
        _adopt_activations(calls, done.outputs)
    return done


def _forward(model: Module, x: Sequence[float]) -> tuple[list[Value], Any]:
    """The inputs as Values, and the model's result. It is given a row just as `fit` gives it."""
    inputs = cells(x)
    result = model(list(inputs))
    for node in [*inputs, *behind(flat(result))]:
        if isinstance(node, Cell):  # it equals any other of its number, and would merge with it
            node.__class__ = Value  # type: ignore[assignment]
    return inputs, result


# These two take the word of the class where they can, only because that is quicker than a run.


def result_of(model: Module, x: list[float]) -> Any:
    return model(x) if plain_layers(model) else _forward(model, x)[1]


def chain_of(model: Module, x: Sequence[float]) -> list[LayerBase]:
    """The layers, if each feeds the next and nothing else happens. Otherwise none."""
    return plain_layers(model) or run(model, x).chain


def flat(result: Any) -> list[Any]:
    """A model's result as one list, also if it has a list of scores per position."""
    return [v for item in as_list(result) for v in as_list(item)]


def by_layer(calls: Sequence[Call]) -> list[list[Call]]:
    """The calls of each layer, in the order in which the layers are first used."""
    groups: dict[int, list[Call]] = {}
    for call in calls:
        groups.setdefault(id(call.layer.neurons[0]), []).append(call)
    return list(groups.values())


def layers_in(model: Module, path: str = "") -> Iterator[tuple[str, LayerBase]]:
    """Each layer with its path. Those of an MLP count from 1, as their weights do."""
    done = []
    if isinstance(model, NeuronBase):
        yield path or "layer 1", layer_of([model])
    elif isinstance(model, LayerBase):
        done = model.neurons
        yield path or "layer 1", model
    elif isinstance(model, MLPBase):
        done = model.layers
        for k, layer in enumerate(done, 1):
            yield from layers_in(layer, f"{path} layer {k}".strip())
    listed = set(map(id, done))
    with parts(model) as found:
        for name, part in found:
            if isinstance(part, Module) and id(part) not in listed:
                yield from layers_in(part, printable(f"{path}.{name}".lstrip("."), 60))


def layer_paths(model: Module) -> dict[int, str]:
    """For each neuron's id, the first path of its layer."""
    return {id(n): path for path, layer in reversed([*layers_in(model)]) for n in layer.neurons}


def left_out(model: Module, x: Sequence[float]) -> str:
    """A sentence on the layers that the output depends on and `parameters()` lacks, or ""."""
    if plain_layers(model) and model.parameters.__module__ == MLP.__module__:
        return ""
    listed, (_, calls, _, outputs) = set(model.parameters()), run(model, x)
    reached = {*map(id, before_detach(topological_order(above(outputs))))}
    in_calls = {neuron.w[0] for call in calls for neuron in call.layer.neurons}
    lost = dict.fromkeys(
        "one that is in no attribute" if call.path == _UNNAMED else repr(call.path)
        for call in calls
        for neuron, z in zip(call.layer.neurons, call.z)
        if id(z) in reached and listed.isdisjoint(neuron.w)
    )
    for key, slot in model._slots().items():  # a table is looked up, and so makes no call
        if key.endswith(".weight") and listed.isdisjoint(slot.flat) and not in_calls & {*slot.flat}:
            lost |= {repr(key.removesuffix(".weight")): None for p in slot.flat if id(p) in reached}
    if not lost:
        return ""
    return (
        f"{type(model).__name__}.parameters() leaves out layers that the output depends on, so "
        f"they are not trained: {listing(lost)}."
    )


class _Activated(LayerBase):
    activation: Any = ""


def _adopt_activations(calls: Sequence[Call], outputs: Sequence[Any]) -> None:
    """As in PyTorch, an activation may follow a linear layer. It then counts as that layer's."""
    users = defaultdict[int, list[Value]](list)
    for node in topological_order(above(outputs)):
        for parent in node.parents:
            users[id(parent)].append(node)
    for call in calls:
        hs = [h for z in call.z for h in users[id(z)]]
        names = {name_of(h) for h in hs}
        if _same(call.z, call.h) and len(hs) == len(call.z) and len(names) == 1 and all(names):
            layer = _Activated()
            layer.neurons, layer.activation = call.layer.neurons, names.pop()
            call.layer, call.h = layer, hs


def _same(these: Sequence[Any], those: Sequence[Any]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))
