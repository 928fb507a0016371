"""A trained network as a JSON file. docs/files.md describes the format."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, overload

from ..engine import Value
from ..layerwise.calls import layers_in
from ..nn import MLP, Layer, Module
from ..nn.activations import ACTIVATIONS, checked_activation
from ..nn.matrices import plain_layers
from ..support.arrays import Array, as_array
from ..support.files import PathLike, read_file, write_file
from ..support.text import listing, printable
from .encoding import Encoding, check_encoding

_FORMAT = "tinygrad_edu model"
_VERSION = 2
_CUSTOM = "a function"
_NAMES = {id(g): name for name, g in ACTIVATIONS.items()}  # Value.tanh is "tanh"
_MAX_BYTES = 256_000_000

Place = tuple[int, int, int]  # of a weight: its layer, unit and input, with the bias as the last
Model = TypeVar("Model", bound=Module)


def save(model: Module, path: PathLike, *, encoding: Encoding | None = None) -> Path:
    """Write the model, to the last bit of each weight. A failure leaves an older file as it was.

    Of a model that is partly code of your own, the file holds the weights by name.
    """
    if not isinstance(model, Module):
        raise TypeError(f"save takes a Module, such as an MLP, but got a {type(model).__name__}")
    state = model.state_dict()
    if not state:
        raise ValueError(f"this {type(model).__name__} has no weights to save")
    if isinstance(model, MLP) and _is_only_numbers_and_names(model):
        body: dict[str, Any] = {"layers": [*map(_layer, model.layers)], "tied": _ties(model)}
    else:
        body = {"class": type(model).__name__, "weights": {k: w.tolist() for k, w in state.items()}}
        body["activations"] = _activations(model)
    if encoding is not None:
        check_encoding(encoding, model)
    fields = asdict(encoding) if encoding else None
    document = {"format": _FORMAT, "version": _VERSION, "encoding": fields, **body}
    return write_file(path, f"{json.dumps(document, allow_nan=False, indent=1)}\n".encode())


@overload
def load(path: PathLike) -> MLP: ...
@overload
def load(path: PathLike, *, into: Model) -> Model: ...
def load(path: PathLike, *, into: Module | None = None) -> Module:
    """The MLP that `save` wrote, or the model `into`, with the file's weights written into it."""
    if into is None:
        return read_model(path)[0]
    if not isinstance(into, Module):
        raise TypeError(f"into must be a model that you have made, but is {into!r}")
    saved = _read(path)[0]
    if isinstance(saved, MLP):
        saved = _Named("MLP", saved.state_dict(), _activations(saved))
    theirs, ours = saved.activations, _activations(into)
    try:
        # With other layers, the keys say best what differs. A function may be any activation.
        for layer in ours if ours.keys() == theirs.keys() else ():
            if theirs[layer] != ours[layer] and _CUSTOM not in ours[layer]:
                raise ValueError(
                    f"its activations differ: {layer} has {listing(theirs[layer])} in the file and "
                    f"{listing(ours[layer])} in the model, so no weight was changed"
                )
        into.load_state_dict(saved.weights)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return into


def load_encoding(path: PathLike) -> Encoding | None:
    """The encoding that was saved with the model, if any was."""
    return _read(path)[1]


class _Named(NamedTuple):
    kind: str
    weights: dict[str, Array]
    activations: dict[str, list[str]]  # an older file does not say


def _activations(model: Module) -> dict[str, list[str]]:
    """For each layer's path, the activation of its neurons: one if they agree, else all."""
    found = {}
    for path, layer in layers_in(model):
        gs = (neuron.activation for neuron in layer.neurons)
        names = [_NAMES.get(id(g), _CUSTOM) if callable(g) else g for g in gs]
        found[path] = names[:1] if len(set(names)) == 1 else names
    return found


def _is_only_numbers_and_names(model: MLP) -> bool:
    if not plain_layers(model):
        return False
    neurons = [neuron for layer in model.layers for neuron in layer.neurons]
    in_layers = {p for neuron in neurons for p in neuron.parameters()}
    return in_layers >= {*model.parameters()} and not any(callable(n.activation) for n in neurons)


def _layer(layer: Layer) -> dict[str, Any]:
    b = layer.b.tolist() if any(neuron.b for neuron in layer.neurons) else None
    return {"activation": layer.activation, "W": layer.W.tolist(), "b": b}


def _ties(model: MLP) -> list[list[Place]]:
    """The places of each weight that stands in several."""
    places: dict[Value, list[Place]] = {}
    for k, layer in enumerate(model.layers):
        for i, neuron in enumerate(layer.neurons):
            for j, weight in enumerate(neuron.parameters()):
                places.setdefault(weight, []).append((k, i, j))
    return [group for group in places.values() if len(group) > 1]


def _tie(model: MLP, group: list[Place]) -> None:
    try:
        neurons = [(model.layers[k].neurons[i], j) for k, i, j in group]
        weights = [neuron.parameters()[j] for neuron, j in neurons]
    except IndexError:
        raise ValueError(f"it ties weights that it does not have: {listing(group)}") from None
    if len({weight.data for weight in weights}) != 1:
        raise ValueError(f"it ties weights that differ: {listing(group)}")
    for neuron, j in neurons:
        if j < len(neuron.w):
            neuron.w[j] = weights[0]
        else:
            neuron.b = weights[0]


def activation_names(model: MLP, who: str) -> list[str]:
    """Each layer's activation, for a model that numbers and names describe in full."""
    if not isinstance(model, MLP) or not plain_layers(model):
        raise TypeError(f"{who} takes a plain MLP, but got a {type(model).__name__}")
    if any(callable(layer.activation) for layer in model.layers):
        raise ValueError(
            f"{who} cannot store a callable activation, which is Python code. "
            "Use an activation that has a name, such as 'tanh'."
        )
    return [str(layer.activation) for layer in model.layers]


def read_model(path: PathLike) -> tuple[MLP, Encoding | None]:
    saved, encoding = _read(path)
    if isinstance(saved, _Named):
        raise ValueError(
            f"{path} holds the weights of a {saved.kind}, but not its code. In Python, make the "
            f"model as you did before, and fill it: load(path, into={saved.kind}(...))"
        )
    return saved, encoding


def _read(path: PathLike) -> tuple[MLP | _Named, Encoding | None]:
    content = read_file(path, _MAX_BYTES)
    try:
        document = json.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is cut short, or is no model file (not JSON: {error})") from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise ValueError(f'{path} is no model file: it does not say "format": "{_FORMAT}"')
    version = document.get("version")
    if isinstance(version, int) and version > _VERSION:
        raise ValueError(
            f"{path} has format version {version}, which is newer than the {_VERSION} that this "
            "release reads. Upgrade tinygrad-edu"
        )
    try:
        return _contents(document)
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks the field {error}") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def _contents(document: dict[str, Any]) -> tuple[MLP | _Named, Encoding | None]:
    if document["version"] not in (1, 2):
        raise ValueError(f"there is no format version {document['version']!r}")
    model: MLP | _Named
    if document["version"] > 1 and "layers" not in document:
        weights = {key: as_array(w, key) for key, w in dict(document["weights"]).items()}
        listed = dict(document.get("activations", {})).items()
        activations = {path: [*map(printable, names)] for path, names in listed}
        model = _Named(printable(document["class"]), weights, activations)
    else:
        model = MLP.from_weights((layer["W"], layer["b"]) for layer in document["layers"])
        for layer, saved in zip(model.layers, document["layers"]):
            for neuron in layer.neurons:
                neuron.activation = checked_activation(saved["activation"])
        for group in document.get("tied", ()):
            _tie(model, group)
    if (saved := document["encoding"]) is None:
        return model, None
    # Every field is needed: a default in place of a lost one would change predictions unseen.
    inputs = [saved[key] for key in ("features", "mean", "scale")]
    rest = {key: saved[key] for key in ("target", "classes", "target_mean", "target_scale", "loss")}
    categories = saved["categories"] if document["version"] > 1 else {}
    encoding = Encoding(*inputs, **rest, categories=categories)
    if isinstance(model, MLP):
        check_encoding(encoding, model)
    return model, encoding
