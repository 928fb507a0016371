"""This checkout beside another: python tests/bench/against.py OTHER_CHECKOUT [PART_OF_A_NAME]

It times the steps of tape.py and the eager steps of engine.py in two processes that take turns on
one core. Each figure is a median of CPU times over some rounds.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from timing import figure, print_table

ROUNDS, FEW = 21, 2
STEPS = {"native": [30_000, 2000, 5000, 400, 50, 30], "numpy": [500, 300, 300, 150, 50, 5]}


def cases():
    """For each name, a function that takes some steps, and how many make a long run."""
    from contenders import PROBLEMS, ours
    from engine import step_function

    for backend, counts in STEPS.items():
        for make, steps in zip(PROBLEMS, counts):
            yield f"`{backend}` {make().name}", ours(backend, make()), FEW, FEW + steps
    for variant, steps in (("tinygrad_edu", 2), ("bare * and +", 1)):
        step = step_function(variant)
        yield f"eager, {variant}", lambda n, step=step: [step() for _ in range(n)], 0, steps


def serve():
    """For each line that comes in, time a short and a long run of the case with that number."""
    from tinygrad_edu.train import loop

    # Each case records only once, since the time for that would swamp a short run.
    listed, trainers, make_trainer = list(cases()), {}, loop._trainer
    loop._trainer = lambda *args: (
        trainers.get(line) or trainers.setdefault(line, make_trainer(*args))
    )
    print("\t".join(f"{name}\t{long - short}" for name, _, short, long in listed), flush=True)
    for line in sys.stdin:
        _, run, *lengths = listed[int(line)]
        times = []
        for steps in lengths:
            start = time.process_time()
            run(steps)
            times.append(time.process_time() - start)
        print(*times, flush=True)


def main(other, wanted=""):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    servers = [
        subprocess.Popen(
            [sys.executable, __file__], env=os.environ | {"PYTHONPATH": root}, **options
        )
        for root in (str(Path(__file__).parents[2]), other)
    ]
    fields, _ = (server.stdout.readline().split("\t") for server in servers)

    def ask(server, case):
        print(case, file=server.stdin, flush=True)
        return [float(t) for t in server.stdout.readline().split()]

    rows = []
    for case, (name, steps) in enumerate(zip(fields[::2], fields[1::2])):
        if wanted not in name:
            continue
        rounds = [[ask(server, case) for server in servers] for _ in range(ROUNDS)]
        times = [[(long - short) / int(steps) * 1e6 for short, long in pair] for pair in rounds]
        ratio = median(this / that for this, that in times)
        rows.append([name, *(figure(median(column)) for column in zip(*times)), f"{ratio:.2f}"])
    for server in servers:
        server.communicate()
    print_table("Microseconds per step:", ["", "this", "the other", "this ÷ the other"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else serve()
