"""Replay by one compiled kernel that interprets any program. Importing this loads numba.

simd.py          vector registers and raw pointers, as types that numba code can use
vector_rules.py  the rules of rules.py, compiled as they are, and vector twins of the hot ones
products.py      matrix products, in blocks that stay in registers
instructions.py  the interpreter
kernel.py        the loop over tiles of rows and over optimiser steps
replay.py        turns a program into instructions, and calls the kernel
"""

from .replay import NativeReplay

__all__ = ["NativeReplay"]
