"""Running a student's code must not change the random numbers that they draw next."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


@contextmanager
def keeping_random_state() -> Iterator[None]:
    """Put the global generators of Python and NumPy back as they were."""
    pythons, numpys = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)
