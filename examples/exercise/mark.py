"""Mark the training loop of your_engine.py, or the layers of your_layers.py, for a whole class.

    python examples/exercise/mark.py loop FOLDER
    python examples/exercise/mark.py layers FOLDER

The folder has one script for each student. This runs their code, and it is no sandbox.
"""

import argparse
import contextlib
import io
import random
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np

from tinygrad_edu import check_layer, check_training

SECONDS = 60


def verdict(report):
    return ", ".join(slip.kind for slip in report.slips) or "ok"


def loop(theirs):
    random.seed(0)
    net, rows = theirs["MLP"](2, [4, 1]), [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
    with check_training(net) as report:
        theirs["train"](net, rows, [0.0, 1.0, 1.0, 0.0], 20, 0.05)
    return {"train": verdict(report)}


def layers(theirs):
    ours, verdicts = runpy.run_path(str(Path(__file__).with_name("your_layers.py"))), {}
    for name, arguments in ours["ARGUMENTS"].items():
        forward, backward = theirs[f"{name}_forward"], theirs[f"{name}_backward"]
        report = check_layer((forward, backward), *arguments)
        verdicts[name] = "incomplete" if report.ok and report.untried else verdict(report)
        if not np.allclose(forward(*arguments)[0], ours[f"{name}_forward"](*arguments)[0]):
            verdicts[name] = "the forward pass was changed"
    return verdicts


def mark_one(exercise, script):
    with contextlib.redirect_stdout(io.StringIO()):
        verdicts = {"loop": loop, "layers": layers}[exercise](runpy.run_path(str(script)))
    print("; ".join(f"{part} {words}" for part, words in verdicts.items()))


def mark_all(exercise, paths):
    for path in paths:
        line = "not checked: it is no .py script"
        if path.suffix == ".py" and path.is_file():
            command = [sys.executable, __file__, exercise, path]
            try:
                done = subprocess.run(command, input=b"", capture_output=True, timeout=SECONDS)
                said = (done.stderr if done.returncode else done.stdout).decode(errors="replace")
                line = said.strip().rpartition("\n")[2]
                line = f"not checked: {line}" if done.returncode or not line else line
            except subprocess.TimeoutExpired:
                line = f"not checked: it took over {SECONDS} s"
        print(f"{path.name}: {line}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("exercise", choices=["loop", "layers"])
    parser.add_argument("path", type=Path, help="a folder of scripts, or one script")
    args = parser.parse_args()
    sys.stdout.reconfigure(errors="backslashreplace")
    if args.path.is_dir():
        mark_all(args.exercise, sorted(args.path.iterdir()))
    elif args.path.exists():
        mark_one(args.exercise, args.path)
    else:
        parser.error(f"there is no folder {args.path}")
