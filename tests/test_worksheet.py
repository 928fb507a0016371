"""The teachers' worksheet: its problems, its marking, and the files that go in and out."""

import csv
import html
import importlib
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from typesetting import pdflatex

from tinygrad_edu import MLP, error_flow
from tinygrad_edu.cli import main

FOLDER = Path(__file__).parents[1] / "examples" / "worksheet"
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(FOLDER)
    problem, reading, mark = map(importlib.import_module, ["problem", "reading", "steps"])

CODES = [problem.code_for(f"student {i}") for i in range(40)]
HEADER = "student,code,db2,dw2_1,dw2_2,db1_1,db1_2,dW1_11,dW1_12,dW1_21,dW1_22\n"
ROW = f"Zoë,{CODES[0]},-0.5,0.25,,1,2,3,4,5,0.125\n"
NAMES = ["Zoë 李", "<b>Kim</b> & $x", '=HYPERLINK("a")', "-1+2", "@home", "O'Neil, Pat; Jr", "007"]


def on_paper(given, decimals=3, slip=None):
    """A student's answers in the order of the columns, with every product rounded."""
    W1, b1, w2, b2, x, y = map(np.array, given)

    def r(numbers):
        return np.round(numbers, decimals)

    h = r(np.tanh(r(W1 @ x + b1)))
    error = r(r(w2 * h).sum() + b2 - y) * {"sign": -1, "factor": 2}.get(slip, 1)
    slope = {"missing_slope": 1, "slope_at_h": r(1 - np.tanh(h) ** 2)}.get(slip, 1 - r(h * h))
    delta = r(r(error * w2) * slope)
    dW1 = np.outer(x, delta) if slip == "transposed" else np.outer(delta, x)
    return r([error, *(error * h), *delta, *dW1.flat]).tolist()


def script(name, *arguments):
    return subprocess.run(
        [sys.executable, FOLDER / name, *arguments],
        env=os.environ | {"PYTHONIOENCODING": "utf-8"},
        capture_output=True,
        encoding="utf-8",
    )


def read(tmp_path, content):
    path = tmp_path / "answers.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return reading.read_answers(path)


@pytest.fixture
def week(tmp_path):
    (tmp_path / "class.txt").write_text("\r\n".join(NAMES) + "\r\n\r\n", encoding="utf-8-sig")
    assert script("make.py", tmp_path / "class.txt", tmp_path / "week").returncode == 0
    return tmp_path / "week"


def test_a_sheet_that_is_already_printed_keeps_its_problem():
    assert problem.code_for("Ada") == "PNSSPHBS"
    assert problem.problem_for("PNSSPHBS") == (
        [[-0.6, 0.2], [0.8, -0.4]],
        [-0.4, -0.3],
        [1.4, -1.5],
        0.9,
        [0.7, -1.4],
        -0.8,
    )


def test_the_code_depends_on_the_student_and_series_but_not_on_how_the_name_is_typed():
    assert problem.code_for(" zoe\u0308  LI ") == problem.code_for("Zoë Li")
    assert problem.code_for("Zoë Li", "resit") != problem.code_for("Zoë Li")
    assert len({str(problem.problem_for(code)) for code in CODES}) == len(CODES)


def test_no_problem_is_degenerate():
    for given in map(problem.problem_for, CODES):
        numbers = np.concatenate([np.ravel(part) for part in given])
        assert numbers.all() and (numbers == numbers.round(1)).all()
        assert (1 - np.tanh(np.dot(given.W1, given.x) + given.b1) ** 2 > 0.25).all()
        assert all(0.15 <= abs(gradient) <= 0.95 for gradient in on_paper(given, 12))
        assert problem.solution(given) == pytest.approx(on_paper(given, 12), abs=1e-10)


@pytest.mark.parametrize("decimals", [2, 3, 4])
def test_rounding_every_step_costs_no_marks(decimals):
    for code in CODES:
        marks = mark.marks_for(code, on_paper(problem.problem_for(code), decimals))
        assert (marks.correct, marks.slips) == (9, [])


@pytest.mark.parametrize(
    ("slip", "score"),
    [("sign", 0), ("factor", 0), ("missing_slope", 3), ("slope_at_h", 3), ("transposed", 7)],
)
def test_each_usual_slip_is_named_and_taken_for_no_other(slip, score):
    for code in CODES:
        marks = mark.marks_for(code, on_paper(problem.problem_for(code), slip=slip))
        assert (marks.correct, {found.kind for found in marks.slips}) == (score, {slip})


def marked(answers):
    """The rows of marks, and the first one's feedback."""
    out = answers.with_name("marks.csv")
    main(["check", str(answers), "--steps", str(FOLDER / "steps.py"), "--csv", str(out)])
    with out.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    return rows, " ".join(rows[0]["report"].split())


def marked_sheet(tmp_path, code, answers):
    cells = ("" if answer is None else str(answer) for answer in ["Kim", code, *answers])
    read(tmp_path, HEADER + ",".join(cells))
    return marked(tmp_path / "answers.csv")


def test_feedback_tells_a_blank_from_an_answer_just_outside_the_tolerance(tmp_path):
    answers = on_paper(problem.problem_for(CODES[0]), 12)
    answers[:3] = answers[0] + 0.019, answers[1] + 0.021, None
    (row,), feedback = marked_sheet(tmp_path, CODES[0], answers)
    assert [row[key] for key in ("points", "dw2_1", "dw2_2")] == ["7", "0", "0"]
    assert "wrong: dw2_1; not finished: dw2_2" in row["bugs"]
    assert f"You wrote {answers[1]:g}, but {answers[1] - 0.021:.3f} is right" in feedback


def test_feedback_names_the_mistake_once(tmp_path):
    answers = on_paper(problem.problem_for(CODES[0]), slip="transposed")
    (row,), feedback = marked_sheet(tmp_path, CODES[0], answers)
    assert row["points"] == "7" and feedback.count("transposed") == 1


def test_namesakes_get_a_row_each(tmp_path):
    read(tmp_path, HEADER + ROW + ROW.replace(CODES[0], CODES[1]))
    rows, _ = marked(tmp_path / "answers.csv")
    assert [row["submission"] for row in rows] == [f"Zoë {code}" for code in CODES[:2]]


def test_working_from_the_printed_numbers_gets_full_marks(week):
    pages = (week / "sheets.html").read_text(encoding="utf-8").split("<section>")[1:]
    assert len(pages) == len(NAMES)
    for page in pages:
        printed = page[page.index('class="given"') : page.index("Row i")].replace("−", "-")
        n = [float(number) for number in re.findall(r"-?\d\.\d", printed)]
        answers = on_paper(([n[0:2], n[2:4]], n[4:6], n[6:8], n[8], n[9:11], n[11]))
        assert mark.marks_for(re.search(r"code <b>(\w+)", page)[1], answers).correct == 9
        assert re.findall("<small>(.*?)<", page) == HEADER.strip().split(",")[2:]


def test_the_key_gets_full_marks_and_the_empty_table_none(week):
    for name, points in [("key.csv", "9"), ("answers.csv", "0")]:
        rows, _ = marked(week / name)
        assert [row["points"] for row in rows] == [points] * len(NAMES)
        assert [row["submission"].removeprefix("'") for row in rows] == NAMES


def test_names_stay_text(week):
    page = (week / "sheets.html").read_text(encoding="utf-8")
    assert list(map(html.unescape, re.findall("<header><span>([^<]*)</span>", page))) == NAMES
    for name in ("answers.csv", "key.csv"):
        _, *rows = csv.reader((week / name).read_text(encoding="utf-8-sig").splitlines())
        assert [row[0].removeprefix("'") for row in rows] == NAMES
        assert not any(row[0].startswith(tuple("=+-@")) for row in rows)


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_each_student_gets_one_printed_page(week, open_page, paper):
    pdf = open_page(week / "sheets.html").pdf(format=paper)
    assert len(re.findall(rb"/Type\s*/Page\b", pdf)) == len(NAMES)


def test_answers_that_were_typed_in_are_never_overwritten(week):
    (week / "answers.csv").write_text("an evening's work")
    done = script("make.py", week.parent / "class.txt", week)
    assert done.returncode == 1 and "answers.csv exists already" in done.stderr
    assert (week / "answers.csv").read_text() == "an evening's work"


@pytest.mark.parametrize(
    ("names", "message"), [("Kim\nLee\nKIM\n", "line 3: 'KIM' would get"), ("\n \n", "no names")]
)
def test_a_class_list_that_cannot_work_is_refused(tmp_path, names, message):
    (tmp_path / "class.txt").write_text(names)
    done = script("make.py", tmp_path / "class.txt", tmp_path / "week")
    assert done.returncode == 1 and message in done.stderr and not (tmp_path / "week").exists()


@pytest.mark.parametrize(
    "content",
    [
        HEADER + ROW,
        "\ufeff" + (HEADER + ROW).replace("\n", "\r\n"),
        (HEADER + ROW).replace("\n", "\r"),
        (HEADER + ROW).replace(",", ";").replace(".", ","),
        (HEADER + ROW).replace(",", "\t"),
        (HEADER + ROW).replace(",", " , "),
        "Week 3,,\n\n" + HEADER.upper() + ",,,\n" + ROW + "\n",
        "group," + HEADER + "B," + ROW,
        "".join(",".join(line.strip().split(",")[::-1]) + "\n" for line in (HEADER, ROW)),
        HEADER + ROW.replace("-0.5", "−.5").replace("0.25", '"0,25"').replace("0.125", "1.25E-01"),
        HEADER + ROW.replace(CODES[0], CODES[0].lower()),
    ],
)
def test_answers_read_the_same_however_they_were_saved(tmp_path, content):
    assert read(tmp_path, content) == [("Zoë", CODES[0], [-0.5, 0.25, None, 1, 2, 3, 4, 5, 0.125])]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + ROW.replace("0.25", "1/4"), "line 2: '1/4' under dw2_1 is not a number"),
        (HEADER + ROW.replace("0.25", "nan"), "'nan' under dw2_1"),
        (HEADER + ROW.replace("0.25", "0,25"), "line 2: .* this row has 12"),
        (HEADER + ROW.replace("0.25,", ""), "line 2: .* this row has 10"),
        (HEADER + ROW.replace("0.25", "0,25").replace("0.125", ""), "this row has 12"),
        (HEADER + ROW.replace(CODES[0], CODES[0][::-1]), "line 2: .* is not a sheet's code"),
        (HEADER + ROW + ROW, "line 3: the code .* is also on line 2"),
        (HEADER + "a\n" + ROW + "b\n", "line 2: .*\n.*line 4: "),
        (HEADER + '"' + ROW + ROW.replace("Zoë", '"Kim"'), "quotation mark left open"),
        (HEADER.replace("db1_2", "db1_1") + ROW, "2 columns are named db1_1"),
        ((HEADER + ROW).encode("cp1252"), "Save it as UTF-8"),
        (HEADER, "no rows"),
        (ROW, "no header"),
    ],
)
def test_answers_that_cannot_be_read_get_a_message_that_says_where(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


def test_the_key_has_every_box_and_the_whole_working(week):
    with (week / "key.csv").open(encoding="utf-8-sig", newline="") as file:
        row = next(csv.DictReader(file))
    p = problem.problem_for(row["code"])
    net = MLP.from_weights([(p.W1, p.b1), (p.w2, p.b2)], "tanh")
    flow = error_flow(net, p.x, p.y)
    expected = [*flow.layers[0].z, *flow.layers[0].h, *flow.layers[1].h, flow.loss]
    expected += [*flow.layers[0].upstream, *flow.layers[0].slope]
    boxes = "z1", "z2", "h1", "h2", "f", "L", "dh1", "dh2", "slope1", "slope2"
    shown = [float(row[name]) for name in boxes]
    assert shown == pytest.approx(expected, abs=5.1e-4)
    worked = (week / "key.tex").read_text("utf-8")
    assert worked.index(row["code"]) < worked.index(flow.latex())
    assert pdflatex(week, worked) == len(NAMES)


def mistaken(given, mistake, rng):
    """The answers after a mistake that is not among the usual slips."""
    W1, b1, w2, b2, x, y = map(np.array, given)
    if mistake == "typing":
        answers = on_paper(given)
        k = rng.integers(9)
        typos = [answers[k] + 0.03, answers[k] - 0.1, -answers[k], 10 * answers[k], 2 * answers[k]]
        answers[k] = round(rng.choice(typos), 3)
        return answers
    if mistake == "no w2":
        answers = np.array(on_paper(given))
        answers[3:] /= w2[[0, 1, 0, 0, 1, 1]]
        return answers.round(3).tolist()
    if mistake == "other w2":  # ∂L/∂h₁ from w₂[2], and ∂L/∂h₂ from w₂[1]
        answers = np.array(on_paper(given))
        answers[3:] *= (w2[::-1] / w2)[[0, 1, 0, 0, 1, 1]]
        return answers.round(3).tolist()
    changed = {"no b2": {"b2": 0}, "no y": {"y": 0}, "by columns": {"W1": W1.T}}[mistake]
    return on_paper(given._replace(**changed))


@pytest.fixture(scope="module")
def many_codes():
    with pytest.MonkeyPatch.context() as patch:  # finding a code's problem takes longest
        for module in problem, mark:
            patch.setattr(module, "problem_for", cache(problem.problem_for))
        # The closed form vouches for the answers, so the finite differences can be spared.
        patch.setattr("tinygrad_edu.check.compare._sample", lambda params, n_rows: set())
        yield [problem.code_for(f"pupil {i}") for i in range(300)]


@pytest.mark.parametrize("mistake", ["no b2", "no y", "no w2", "other w2", "by columns", "typing"])
def test_a_mistake_that_is_no_usual_slip_is_hardly_ever_given_a_name(mistake, many_codes):
    rng, named = np.random.default_rng(0), 0
    for code in many_codes:
        marks = mark.marks_for(code, mistaken(problem.problem_for(code), mistake, rng))
        named += bool(marks.slips)
        if marks.ok:
            assert mistake == "other w2" and abs(np.ptp(problem.problem_for(code).w2)) < 0.25
        else:
            assert marks.slips or "the first that disagrees is layer" in str(marks)
        assert "updated too early" not in str(marks)
    print(f"{mistake}: named in {named} of 300")
    assert named <= 3


@pytest.mark.parametrize("slip", ["sign", "factor", "missing_slope", "slope_at_h", "transposed"])
def test_a_usual_slip_is_nearly_always_named(slip, many_codes):
    named = 0
    for code in many_codes:
        marks = mark.marks_for(code, on_paper(problem.problem_for(code), slip=slip))
        named += [found.kind for found in marks.slips] == [slip]
    print(f"{slip}: named in {named} of 300")
    assert named >= 294
