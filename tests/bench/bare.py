"""Bare * and + on `Value` beside the lean engine: python tests/bench/bare.py

Both run the GPT's script on one name, in turns. The figure is the median ratio of CPU times.
"""

import gc
import time
from statistics import median

import gpts
from lean import Lean

from tinygrad_edu import Value

ROUNDS, NAME = 15, [0, 3, 4, 5, 6, 7, 8, 0]


def seconds(node):
    weights = gpts.first_weights()
    gc.collect()
    start = time.process_time()
    gpts.lean(weights, [NAME], node)
    return time.process_time() - start


if __name__ == "__main__":
    print(f"lean ÷ Value: {median(seconds(Lean) / seconds(Value) for _ in range(ROUNDS)):.2f}")
