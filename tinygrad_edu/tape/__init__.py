"""Record a function of Values once, then replay it over batches of rows.

trace.py    runs the function without numbers (placeholder.py), and keeps its graph
state.py    sees whether a call changes any of the places (places.py) that it can reach (reach.py)
fuse.py     rewrites that graph into fewer kinds of op
siblings.py groups the nodes that can be computed together
program.py  makes each group a step, and lays the steps out in memory
replay.py   runs the steps: with NumPy (numpy_replay.py), or with one compiled kernel (native/)
eager.py    runs the function itself: the truth that a replay falls back on
tape.py     puts these together for `record`, and outputs.py for `predict`
lookup.py   is the op behind an Embedding, which only a recording needs
"""

from .tape import Tape, record

__all__ = ["Tape", "record"]
