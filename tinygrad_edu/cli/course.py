"""Write a course of six weeks: lessons and exercises as notebooks, their marking, and slides."""

import argparse
import html
import io
import shutil
import tempfile
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from ..course.notebooks import notebook, origin
from ..course.weeks import EXAM, EXAMPLES, WEEKS
from ..support.text import listing
from . import flags, flow, lab
from .flags import say

_README = """\
# Week {number}. {week.claim}

- **Lessons:** {lessons}.
- **Lab:** open [lab.html](lab.html) in a browser. {week.in_the_lab}
- **Slides:** `slides/frames` has a PDF for each step of one backward pass, and
  `slides/steps.html` steps through it in a browser.
{exercise}
"""
_EXERCISE = """\
- **Exercise:** hand out [exercise.ipynb](exercise.ipynb). Students fill it in, and hand it back.
  To mark the class's download, a ZIP or a folder, run this here:

```sh
tinygrad-edu check week{number}.zip --steps steps.py --csv marks.csv --reports feedback
```"""
_WORKSHEET = """\
- **Exercise:** a worksheet on paper. Write one name on each line of `class.txt`, and run the
  first command here. Print `sheets/sheets.html`, type the students' answers into
  `sheets/answers.csv`, and run the second.

```sh
python make.py class.txt sheets
tinygrad-edu check sheets/answers.csv --steps steps.py --csv marks.csv --reports feedback
```"""
_LINK = """\
<!doctype html><meta charset="utf-8"><title>The lab</title>
<meta http-equiv="refresh" content="0; url={0}"><a href="{0}">Open the lab</a>
"""


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where; nothing is overwritten")
    words = "where a notebook gets this package if it is missing (default: where you got it)"
    parser.add_argument("--install", metavar="URL", help=words)
    flags.add_notation(parser)


def run(args: argparse.Namespace) -> int:
    if not find_spec("jupytext"):
        raise ValueError("this needs the extra [course], or just: pip install jupytext")
    url, wheel = origin(args.install)
    names = [*(f"week{number}" for number in WEEKS), "exam", "lab.html"]
    if taken := [name for name in names if (args.folder / name).exists()]:
        raise ValueError(f"{args.folder} has {listing(taken)} already. Choose another folder")
    args.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.folder) as name:  # a failure leaves no half a course
        draft = Path(name)
        for number, week in WEEKS.items():
            say(f"Week {number}. {week.claim}")
            _write_week(number, draft / f"week{number}", url, args.notation)
        _quietly(flow, f"{EXAM} --blank", draft / "exam")
        _quietly(lab, "", draft / "lab.html")
        for made in names:
            (draft / made).rename(args.folder / made)
    if wheel and not (args.folder / wheel.name).exists():
        shutil.copyfile(wheel, args.folder / wheel.name)
    say(f"Wrote week1 to week6, exam and lab.html in {args.folder}. Each week has a README.md.")
    if not url:
        say(
            "On Colab, students upload the wheel beside a notebook. --install URL spares them that."
        )
    if not find_spec("sklearn"):
        say("To run the lessons here, install the extra [lessons]: scikit-learn.")
    return 0


def _write_week(number: int, folder: Path, url: str, notation: str | None) -> None:
    week = WEEKS[number]
    shutil.copytree(
        EXAMPLES / week.folder, folder, ignore=shutil.ignore_patterns("__*", "exercise.py")
    )
    lessons = [next(EXAMPLES.glob(f"{k:02}_*.py")) for k in week.lessons]
    exercise = [*EXAMPLES.glob(f"{week.folder}/exercise.py")]
    for script in lessons + exercise:
        (folder / f"{script.stem}.ipynb").write_bytes(notebook(script, url, notation))
    _quietly(flow, f"{week.slides} --frames pdf --latex", folder / "slides")
    (folder / "lab.html").write_text(_LINK.format(html.escape(f"../lab.html{week.link}")), "utf-8")
    readme = _README.format(
        number=number,
        week=week,
        lessons=", ".join(f"[{script.stem}]({script.stem}.ipynb)" for script in lessons),
        exercise=(_EXERCISE if exercise else _WORKSHEET).format(number=number),
    )
    (folder / "README.md").write_text(readme, "utf-8")


def _quietly(command: ModuleType, arguments: str, out: Path) -> None:
    command.add_flags(parser := flags.Parser())
    with redirect_stdout(io.StringIO()):
        command.run(parser.parse_args([*arguments.split(), "--out", str(out)]))
