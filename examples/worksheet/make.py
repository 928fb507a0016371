"""Write a backpropagation worksheet for each student, a table for their answers, and the key."""

import argparse
import csv
import html
import sys
from pathlib import Path
from string import Template

from problem import TOLERANCE, light_boxes, problem_for, solution
from reading import HEADER, read_class

from tinygrad_edu import MLP, error_flow
from tinygrad_edu.support.latex import Latex, words

HERE = Path(__file__).parent


def sheets(students: dict[str, str]) -> str:
    """One HTML file that prints as a page per student."""
    sheet = Template((HERE / "sheet.html").read_text(encoding="utf-8"))
    pages = []
    for code, name in students.items():
        W1, b1, w2, b2, x, y = problem_for(code)
        given = {"W1": W1, "b1": [[b] for b in b1], "w2": [w2], "x": [[xi] for xi in x]}
        numbers = {key: matrix(rows) for key, rows in given.items()}
        numbers |= {"b2": number(b2), "y": number(y), "tolerance": TOLERANCE}
        pages.append(sheet.substitute(numbers, student=html.escape(name), code=code))
    style = (HERE / "sheet.css").read_text(encoding="utf-8")
    head = '<!doctype html><html lang="en"><meta charset="utf-8"><title>Backpropagation</title>'
    return f"{head}\n<style>{style}</style>\n{''.join(pages)}</html>\n"


def workings(students: dict[str, str]) -> str:
    """One LaTeX document, with each student's whole working on a page."""
    lines = [r"\documentclass{article}", r"\usepackage{amsmath}"]
    lines += [
        r"\addtolength{\topmargin}{-2.5cm}\addtolength{\textheight}{5cm}",
        r"\begin{document}",
    ]
    for code, name in students.items():
        W1, b1, w2, b2, x, y = problem_for(code)
        flow = error_flow(MLP.from_weights([(W1, b1), (w2, b2)], activation="tanh"), x, y)
        heading = rf"\noindent\textbf{{{code}}}\quad ${Latex(words(name).latex)}$\par\medskip"
        lines += [heading, flow.latex(), r"\newpage"]
    return "\n".join([*lines, r"\end{document}", ""])


def number(x: float) -> str:
    return f"{x:.1f}".replace("-", "−")


def matrix(rows: list[list[float]]) -> str:
    lines = ("".join(f"<td>{number(x)}</td>" for x in row) for row in rows)
    return f'<table class="matrix">{"".join(f"<tr>{line}</tr>" for line in lines)}</table>'


def write_table(path: Path, students: dict[str, str], solved: bool) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the "-sig"
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        for row, (code, name) in enumerate(students.items()):
            problem = problem_for(code)
            working = light_boxes(problem) if solved else {}
            if row == 0:
                writer.writerow([*HEADER, *working])
            text = "'" + name if name[0] in "=+-@" else name  # or a spreadsheet would run it
            answers = [
                f"{g:.3f}" if solved else "" for g in [*solution(problem), *working.values()]
            ]
            writer.writerow([text, code, *answers])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", type=Path, help="a text file with one name or id on each line")
    parser.add_argument("folder", type=Path, help="where to write the four files")
    parser.add_argument("--series", default="", help="any text: a new series gives new problems")
    args = parser.parse_args()
    pages, answers, key = (args.folder / name for name in ("sheets.html", "answers.csv", "key.csv"))
    worked = key.with_suffix(".tex")
    try:
        students = read_class(args.names, args.series)
        for path in (answers, pages, key, worked):
            if path.exists():
                raise ValueError(f"{path} exists already. Choose another folder, or remove it.")
        args.folder.mkdir(parents=True, exist_ok=True)
        pages.write_text(sheets(students), encoding="utf-8")
        worked.write_text(workings(students), encoding="utf-8")
        write_table(answers, students, solved=False)
        write_table(key, students, solved=True)
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    sys.stdout.reconfigure(errors="backslashreplace")
    print(f"Sheets: {len(students)}. Print {pages}, and type the answers into {answers}.")
    print(f"The right answers are in {key}, and the whole working is in {worked}.")


if __name__ == "__main__":
    main()
