"""What a softmax or a sigmoid at the end does to the outputs, where it is in the wrong place."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from ...check.slip import Slip
from ...foreign.errors import ReadError, TheirError
from ...foreign.network import Network, NoOutput
from ...support.arrays import Array
from ...support.text import number, vector
from .ideas import slip


def normalised_down_the_batch(outputs: Array, least_columns: int = 1) -> Slip | None:
    """`outputs` has a row for each example."""
    if outputs.ndim != 2 or len(outputs) < 2 or len(outputs.T) < least_columns:
        return None
    for what, shares in ("outputs", outputs), ("exponentials of the outputs", np.exp(outputs)):
        down, across = (np.allclose(shares.sum(axis), 1, atol=1e-4) for axis in (0, 1))
        if down and not across and shares.min() >= 0:
            seen = (
                f"Down the {len(outputs)} rows of a batch, the {what} in each column add up to 1. "
                f"Those of the first row, {vector(shares[0])}, add up to {number(shares[0].sum())}."
            )
            return slip("mixed_rows", "One row's output depends on the other rows.", seen)
    return None


def always_one(outputs: Sequence[Array]) -> Iterator[Slip]:
    """`outputs` are those for many different weights."""
    values = {*np.concatenate(outputs).tolist()}
    if len(outputs) > 2 and len(values) == 1 and (value := values.pop()) in (0, 1):
        seen = f"On {len(outputs)} trials, with other weights each time, it was exactly {value:g}."
        idea = "constant" if value else "constant 0"
        yield slip("constant", f"The output is always {value:g}.", seen, idea=idea)


def outputs_for_other_weights(network: Network, row: Array) -> list[Array]:
    """Large ones of both signs, and positive ones, which bring every ReLU to life."""
    outputs = []
    with network.borrowed(), suppress(TheirError, ReadError, NoOutput):
        network.learn_to_call(row)
        weights = network.weights_of(network.leaves())
        for k in range(8):
            w = 3 * network.random_weights(len(weights))
            weights.write("data", abs(w) if k == 0 else w)
            outputs.append(network.main_output(network.run(abs(row) if k == 0 else row)).ravel())
    return outputs


def is_squashed(network: Network, row: Array) -> bool:
    """Whether its outputs lie between 0 and 1 whatever its weights are, and not just by chance."""
    outputs = outputs_for_other_weights(network, row)
    return len(outputs) == 8 and all(f.min() >= 0 and f.max() <= 1 for f in outputs)
