import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

SCRIPT = Path(__file__).parents[1] / "examples/worksheet/problem.py"
problem = SimpleNamespace(**runpy.run_path(str(SCRIPT)))

# From the first release. The first two have a symmetric W1, and are no longer given out.
PRINTED = {
    "ZZZPZRCN": ([[0.5, -0.9], [-0.9, -0.7]], [-0.6, 0.7], [-1.2, 1.5], 0.2, [0.8, 1.1], -0.3),
    "NJGCBXJX": ([[0.2, 0.7], [0.7, 0.3]], [-0.5, 0.5], [-1.5, -1.3], -0.1, [0.9, -1.4], 0.9),
    "XNBMLBLL": ([[0.3, -0.6], [-0.5, 0.8]], [-0.2, -0.6], [-1.5, -1.4], 0.5, [-0.9, 1.2], 0.1),
}


@pytest.mark.parametrize("code", PRINTED)
def test_a_printed_code_keeps_its_problem(code):
    assert problem.is_code(code) and problem.problem_for(code) == PRINTED[code]


def test_on_a_new_sheet_reading_w1_by_columns_costs_marks():
    for i in range(60):
        code = problem.code_for(f"student {i}")
        given = problem.problem_for(code)
        (a, b), (c, d) = given.W1
        pairs = zip(problem.solution(given), problem.solution(given._replace(W1=[[a, c], [b, d]])))
        assert problem.is_code(code) and max(abs(u - v) for u, v in pairs) > problem.TOLERANCE
