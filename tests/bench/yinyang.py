"""The three results of the Yin-Yang paper, over 20 seeds: python tests/bench/yinyang.py FOLDER

The folder holds the published data set: train_samples.npy, train_labels.npy, test_samples.npy and
test_labels.npy.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from tinygrad_edu import MLP, Adam, accuracy, fit

SEEDS = range(20)
NETWORKS = [  # name, widths, frozen layers, the paper's accuracy
    ("4-30-3 ReLU", [30, 3], 0, "97.6 ± 1.5"),
    ("4-30-3 ReLU, first layer frozen", [30, 3], 1, "85.5 ± 5.8"),
    ("4-3, no hidden layer", [3], 0, "63.8 ± 1.0"),
]


def percent_right(widths, frozen, seed, train, test):
    model = MLP(4, widths, init="torch", seed=seed)
    optimizer = Adam([p for layer in model.layers[frozen:] for p in layer.parameters()], lr=0.01)
    options = {"epochs": 300, "batch_size": 20, "seed": seed, "progress": False}
    fit(model, *train, "cross_entropy", optimizer=optimizer, **options)
    return 100 * accuracy(model, *test, "cross_entropy")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    train, test = (
        [np.load(folder / f"{part}_{kind}.npy") for kind in ("samples", "labels")]
        for part in ("train", "test")
    )
    print(
        "| network | test accuracy, % | in the paper | seconds per run |\n| --- | --: | --: | --: |"
    )
    for name, widths, frozen, paper in NETWORKS:
        scores, seconds = [], []
        for seed in SEEDS:
            start = time.perf_counter()
            scores.append(percent_right(widths, frozen, seed, train, test))
            seconds.append(time.perf_counter() - start)
        ours = f"{np.mean(scores):.1f} ± {np.std(scores, ddof=1):.1f}"
        print(f"| {name} | {ours} | {paper} | {np.median(seconds):.2f} |", flush=True)


if __name__ == "__main__":
    main()
