"""Mark the answers to the worksheet, and name the slips behind the wrong ones."""

import argparse
import sys
from pathlib import Path

from problem import COLUMNS, TOLERANCE, problem_for, solution
from reading import Entry, read_answers

from tinygrad_edu import MLP, compare


def marks_for(code: str, answers: list[float | None]):
    """What `compare` makes of a sheet's answers, which are in the order of COLUMNS."""
    problem = problem_for(code)
    mine = [([answers[5:7], answers[7:9]], answers[3:5]), (answers[1:3], answers[0])]
    net = MLP.from_weights([(problem.W1, problem.b1), (problem.w2, problem.b2)], activation="tanh")
    # On paper every step is rounded, and that adds up. Hence the tolerance.
    return compare(net, problem.x, problem.y, mine=mine, tolerance=TOLERANCE).mine


def feedback(entry: Entry) -> str:
    marks = marks_for(entry.code, entry.answers)
    blanks = f", {marks.total - marks.answered} blank" if marks.answered < marks.total else ""
    lines = [f"{entry.student} ({entry.code}): {marks.correct}/{marks.total}{blanks}"]
    lines += str(marks).splitlines()[1:]  # the slips, in symbols that this console can print
    for column, answer, right in zip(COLUMNS, entry.answers, solution(problem_for(entry.code))):
        if answer is not None and abs(answer - right) > TOLERANCE:
            lines.append(f"{column} is {right:.3f}, not {answer:g}")
    return "\n    ".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("answers", type=Path, help="the answers.csv from make.py, filled in")
    try:
        entries = read_answers(parser.parse_args().answers)
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    sys.stdout.reconfigure(errors="backslashreplace")  # for a name that the console cannot print
    for entry in entries:
        print(feedback(entry))


if __name__ == "__main__":
    main()
