"""The course as it is used: from the built wheel, outside the checkout, by its own READMEs."""

import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from handed_in import write, zipped
from nbclient import NotebookClient
from solutions import BODIES, BUGS, solve

from tinygrad_edu.cli import main
from tinygrad_edu.course import notebooks
from tinygrad_edu.course.weeks import EXAMPLES, WEEKS

ROOT = Path(__file__).parents[1]


def python(*arguments, **options):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", **options)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The course, and the environment in which the wheel's package comes first."""
    pytest.importorskip("hatchling")
    folder = tmp_path_factory.mktemp("teacher")
    python("-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT, check=True)
    pip = "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", "site"
    python(*pip, *folder.glob("*.whl"), cwd=folder, check=True)
    env = os.environ | {"PYTHONPATH": str(folder / "site"), "PYTHONUTF8": "1"}
    where = "from tinygrad_edu.course.weeks import EXAMPLES; print(EXAMPLES)"
    assert python("-c", where, cwd=folder, env=env).stdout.startswith(str(folder / "site"))
    arguments = "course", "my-course", "--notation", "superscript"
    python("-m", "tinygrad_edu", *arguments, cwd=folder, env=env, check=True)
    return folder / "my-course", env


def run_alone(made, folder, env):
    """Its code cells with their outputs, as text, after a run in an empty folder."""
    folder.mkdir()
    NotebookClient(made, timeout=600).execute(cwd=str(folder), env=dict(env))
    return str([cell for cell in made.cells if cell.cell_type == "code"])


def commands(week):
    block = re.search("```sh\n(.*?)```", (week / "README.md").read_text("utf-8"), re.DOTALL)[1]
    lines = block.replace("tinygrad-edu", "python -m tinygrad_edu").splitlines()
    return [shlex.split(line)[1:] for line in lines]


def marks(week):
    with (week / "marks.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["submission"]: row for row in csv.DictReader(file)}


def solved(path, week, **options):
    made = nbformat.read(path, 4)
    for cell, text in zip(made.cells, solve([c.source for c in made.cells], week, **options)):
        cell.source = text
    return made


@pytest.mark.parametrize("number", BODIES)
def test_an_exercise_runs_alone_and_the_marker_gives_what_it_showed(installed, tmp_path, number):
    course, env = installed
    week = Path(shutil.copytree(course / f"week{number}", tmp_path / "week"))
    path, (skipped, *_, last) = week / "exercise.ipynb", BODIES[number]
    works = {
        "starter": nbformat.read(path, 4),
        "solved": solved(path, number),
        "skips": solved(path, number, skip=skipped),
        "bug": solved(path, number, change=BUGS[number, last][:2]),
    }
    shown = {name: run_alone(works[name], tmp_path / name, env) for name in ("starter", "solved")}
    assert "In all: 0 of 10" in shown["starter"] and "In all: 10 of 10" in shown["solved"]
    assert "not finished" not in shown["solved"]
    files = {f"{name}/exercise.ipynb": nbformat.writes(made) for name, made in works.items()}
    write(week, {f"week{number}.zip": zipped(files)})
    assert python(*commands(week)[0], cwd=week, env=env).returncode == 1
    rows = marks(week)
    assert (rows["starter"]["points"], rows["solved"]["points"]) == ("0", "10")
    assert [name for name in rows if rows[name]["result"] != "failed"] == ["solved"]
    assert rows["skips"][skipped] == rows["bug"][last] == "0" != rows["solved"][last]
    assert 0 < float(rows["bug"]["points"]) < 10 and len([*(week / "feedback").iterdir()]) == 4


@pytest.mark.parametrize("lesson", sorted(path.stem for path in EXAMPLES.glob("[0-9]*.py")))
def test_a_lesson_runs_alone_and_shows_a_picture(installed, tmp_path, lesson):
    (path,) = installed[0].glob(f"week*/{lesson}.ipynb")
    assert "image/" in run_alone(nbformat.read(path, 4), tmp_path / "alone", installed[1])


def test_the_week_on_paper(installed, tmp_path):
    course, env = installed
    week = write(Path(shutil.copytree(course / "week3", tmp_path / "week")), {"class.txt": "Ann"})
    make, mark = commands(week)
    python(*make, cwd=week, env=env, check=True)
    shutil.copy(week / "sheets/key.csv", week / "sheets/answers.csv")
    python(*mark, cwd=week, env=env, check=True)
    assert marks(week)["Ann"]["points"] == "9" and (week / "feedback/Ann.txt").exists()


def test_the_slides_and_the_exam_follow_the_notation_and_the_wheel_is_at_hand(installed):
    course, _ = installed
    for week in WEEKS:
        assert (course / f"week{week}/slides/frames/step-01.pdf").exists()
    exam = (course / "exam/question.tex").read_text("utf-8")
    assert "^{(1)}" in exam and "0.53" in exam and len([*course.glob("*.whl")]) == 1
    assert 'set_notation(\\"superscript' in (course / "week2/04_xor.ipynb").read_text("utf-8")


def test_each_weeks_lab_link_sets_up_what_it_says(installed, open_page):
    page = open_page(installed[0] / "lab.html")
    for number in WEEKS:
        redirect = (installed[0] / f"week{number}/lab.html").read_text("utf-8")
        link = re.search(r'url=\.\./lab\.html(.*?)"', redirect)[1].replace("&amp;", "&")
        page.evaluate("link => { location.hash = link }", link)
        same = "parts => parts.every((part) => `&${fragmentOf(run.setup)}&`.includes(`${part}&`))"
        page.wait_for_function(same, arg=link[1:].split("&"), polling=50, timeout=20_000)


def test_it_overwrites_nothing_and_names_a_missing_extra(tmp_path, capsys, monkeypatch):
    write(tmp_path, {"week2/steps.py": "edited"})
    assert main(["course", str(tmp_path)]) == 2 and "week2 already" in capsys.readouterr().err
    assert [path.name for path in tmp_path.rglob("*")] == ["week2", "steps.py"]
    monkeypatch.setitem(sys.modules, "jupytext", None)
    assert main(["course", str(tmp_path / "new")]) == 2 and "[course]" in capsys.readouterr().err


def test_a_notebook_installs_from_where_the_teacher_did():
    record = {"url": "https://example.org/t.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    url = notebooks._recorded(record).url
    made = notebooks.notebook(EXAMPLES / "04_xor.py", url, None).decode()
    assert "tinygrad-edu[lessons] @ git+https://example.org/t.git@abc" in made
    with pytest.raises(ValueError, match="--install"):
        notebooks.origin('https://example.org/"; echo')
