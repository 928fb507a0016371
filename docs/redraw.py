"""Redraw every picture in the README and the docs: python docs/redraw.py [FOLDER]

It needs the dev extra, and chromium on the PATH.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from playwright.sync_api import sync_playwright

import tinygrad_edu as tg
from tinygrad_edu.cli import main
from tinygrad_edu.support.text import picture_of


def example_in(page, blocks=None, until=None):
    """The variables after the first blocks of code on a page, or until one that has a word."""
    text, variables = (Path(__file__).parent / page).read_text("utf-8"), {}
    for code in re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)[:blocks]:
        exec(re.sub(r".*\b(save_as|savefig|save|load)\(.*", "", code), variables)
        if until and until in code:
            break
    return variables


def shown(page, blocks, root, tool="draw_dot"):
    """What the page's own code gets, with the names of its own variables."""
    return eval(f"_tg.{tool}({root})", example_in(page, blocks) | {"_tg": tg})


def tensors():
    """A layer on an engine of arrays whose + does not sum a broadcast back."""

    def node(label, op, parents, shape, grad_shape=None):
        data, grad = np.ones(shape), np.ones(grad_shape or shape)
        return SimpleNamespace(label=label, op=op, parents=parents, data=data, grad=grad)

    product = node("", "@", [node("X", "", [], (3, 4)), node("W", "", [], (4, 2))], (3, 2))
    z = node("z", "+", [product, node("b", "", [], (2,), (3, 2))], (3, 2))
    return tg.draw_dot(node("L", "mean", [z], ()))


def graphs(xor, flow):
    deep = tg.MLP(2, [3, 3, 1], activation="tanh", seed=1)
    exam = tg.MLP.from_weights([([[1, -1], [2, 1], [-1, 1]], [2, -1, -2]), ([2, -1, 3], 2)])
    return {
        "first": shown("tutorial.md", 1, "h"),
        "neuron": tg.draw_flow(flow),
        "scalar": tg.draw_dot(flow.root),
        "highlight": tg.draw_dot(flow.root, highlight=xor.parameters()[0]),
        "deep": tg.draw_flow(tg.error_flow(deep, [2, -1.5], 1)),
        "question": tg.draw_flow(tg.error_flow(exam, [1, 2], 3), blank=True),
        "frame": [*tg.backward_steps(flow.root)._frames()][1],
        "network": tg.draw_network(tg.MLP(3, [4, 1])),
        "boxes": shown("pictures.md", 2, "loss"),
        "trained": shown("../README.md", 2, "loss"),
        "turns": shown("pictures.md", 3, "loss"),
        "tensors": tensors(),
        "recurrent": tg.draw_flow(example_in("training.md", until="Recurrent")["flow"]),
        "bug": picture_of(example_in("wrong.md", blocks=1)["report"].slips[0].picture),
    }


def redraw(folder):
    xor = tg.MLP.from_weights([([[1, 1], [1, 1]], [-0.5, -1.5]), ([2, -6], 0)])
    flow = tg.error_flow(xor, [1, 0], 0.4)
    for name, picture in graphs(xor, flow).items():
        picture.save_as(folder / f"{name}.png")

    tutorial = example_in("tutorial.md", until="plot_fit")
    tg.plot_training(tutorial["report"]).savefig(folder / "run.png")
    tg.plot_fit(*(tutorial[name] for name in ("net", "X", "y"))).savefig(folder / "fit.png")

    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(tg.backward_steps(flow.root).save_as(Path(scratch, "steps.html")).as_uri())
        page.fill("#position", "3")
        page.screenshot(path=folder / "steps.png")

        steps = shown("pictures.md", 2, "loss", "backward_steps")
        page.goto(steps.save_as(Path(scratch, "boxes.html")).as_uri())
        page.fill("#position", "4")
        page.screenshot(path=folder / "box-steps.png")

        main(["lab", "--out", f"{scratch}/lab.html"])
        page.goto(Path(scratch, "lab.html").as_uri())
        page.screenshot(path=folder / "lab.png")


if __name__ == "__main__":
    redraw(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("pictures"))
