"""Record a function of Values once, then replay it over batches of rows.

trace.py    runs the function without numbers (placeholder.py), and keeps its graph
fuse.py     rewrites that graph into fewer kinds of op
program.py  groups sibling nodes into steps, and lays them out in memory
replay.py   runs the steps: with NumPy (numpy_replay.py), or with one compiled kernel (native/)
eager.py    runs the function itself: the truth that a replay falls back on
tape.py     puts these together
"""

from .tape import Tape, record

__all__ = ["Tape", "record"]
