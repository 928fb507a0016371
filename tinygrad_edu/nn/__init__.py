"""Networks. Start with layers.py; the other files keep its bookkeeping out of the way."""

from .embedding import Embedding
from .layers import MLP, Inputs, Layer, Neuron
from .module import Module, n_inputs

__all__ = ["MLP", "Embedding", "Inputs", "Layer", "Module", "Neuron", "n_inputs"]
