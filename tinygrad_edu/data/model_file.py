"""A trained network as a JSON file. docs/files.md describes the format."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..nn import MLP
from ..nn.activations import checked_activation
from ..support.files import PathLike, read_file, write_file
from .encoding import Encoding, check_encoding

_FORMAT = "tinygrad_edu model"
_VERSION = 2  # the newest. A file gets the oldest that can hold it
_MAX_BYTES = 256_000_000


def save(model: MLP, path: PathLike, *, encoding: Encoding | None = None) -> Path:
    """Write the model, to the last bit of each weight. A failure leaves an older file as it was."""
    layers = [
        {
            "activation": activation,
            "W": layer.W.tolist(),
            "b": layer.b.tolist() if any(neuron.b for neuron in layer.neurons) else None,
        }
        for activation, layer in zip(activation_names(model, "save"), model.layers)
    ]
    if encoding is not None:
        check_encoding(encoding, model)
    fields = asdict(encoding) if encoding else None
    version = 2 if encoding and encoding.categories else 1
    if fields and version == 1:
        del fields["categories"]
    document = {"format": _FORMAT, "version": version, "encoding": fields, "layers": layers}
    return write_file(path, f"{json.dumps(document, allow_nan=False, indent=1)}\n".encode())


def load(path: PathLike) -> MLP:
    """The model that `save` wrote."""
    return read_model(path)[0]


def load_encoding(path: PathLike) -> Encoding | None:
    """The encoding that was saved with the model, if any was."""
    return read_model(path)[1]


def activation_names(model: MLP, who: str) -> list[str]:
    """Each layer's activation, for a model that numbers and names describe in full."""
    if not isinstance(model, MLP) or type(model).__call__ is not MLP.__call__:
        raise TypeError(f"{who} takes a plain MLP, but got a {type(model).__name__}")
    if any(callable(layer.activation) for layer in model.layers):
        raise ValueError(
            f"{who} cannot store a callable activation, which is Python code. "
            "Use an activation that has a name, such as 'tanh'."
        )
    return [str(layer.activation) for layer in model.layers]


def read_model(path: PathLike) -> tuple[MLP, Encoding | None]:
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


def _contents(document: dict[str, Any]) -> tuple[MLP, Encoding | None]:
    if document["version"] not in (1, 2):
        raise ValueError(f"there is no format version {document['version']!r}")
    model = MLP.from_weights((layer["W"], layer["b"]) for layer in document["layers"])
    for layer, saved in zip(model.layers, document["layers"]):
        for neuron in layer.neurons:
            neuron.activation = checked_activation(saved["activation"])
    if (saved := document["encoding"]) is None:
        return model, None
    # Every field is needed: a default in place of a lost one would change predictions unseen.
    inputs = [saved[key] for key in ("features", "mean", "scale")]
    rest = {key: saved[key] for key in ("target", "classes", "target_mean", "target_scale", "loss")}
    categories = saved["categories"] if document["version"] > 1 else {}
    encoding = Encoding(*inputs, **rest, categories=categories)
    check_encoding(encoding, model)
    return model, encoding
