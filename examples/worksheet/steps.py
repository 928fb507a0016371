"""The marks of week 3's worksheet: a point for each heavy box, as the sheet says."""

from collections import Counter
from functools import partial

from problem import COLUMNS, TOLERANCE, problem_for, solution
from reading import read_answers

from tinygrad_edu import MLP, Step, compare


def read_work(path):
    """With this function here, `tinygrad-edu check` takes the table of answers, and no code."""
    entries = read_answers(path)
    namesakes = Counter(entry.student for entry in entries)
    return {
        name if name and namesakes[name] == 1 else f"{name} {code}".strip(): {
            "code": code,
            "answers": answers,
        }
        for name, code, answers in entries
    }


def marks_for(code, answers):
    """What `compare` makes of a sheet's answers, which are in the order of COLUMNS."""
    problem = problem_for(code)
    mine = [([answers[5:7], answers[7:9]], answers[3:5]), (answers[1:3], answers[0])]
    net = MLP.from_weights([(problem.W1, problem.b1), (problem.w2, problem.b2)], activation="tanh")
    # On paper every step is rounded, and that adds up. Hence the tolerance.
    return compare(net, problem.x, problem.y, mine=mine, tolerance=TOLERANCE).mine


def box(k, work):
    if (answer := work.answers[k]) is None:
        raise NotImplementedError("The box is empty.")
    right = solution(problem_for(work.code))
    wrong = [
        i for i, a in enumerate(work.answers) if a is not None and abs(a - right[i]) > TOLERANCE
    ]
    if k not in wrong:
        return True
    # The mistake behind the wrong answers is told once, with the first of them.
    why = str(marks_for(work.code, work.answers)).splitlines()[1:] if k == wrong[0] else []
    raise AssertionError("\n".join([f"You wrote {answer:g}, but {right[k]:.3f} is right.", *why]))


STEPS = [Step(column, 1, partial(box, k)) for k, column in enumerate(COLUMNS)]
