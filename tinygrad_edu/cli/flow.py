"""Follow one example's error back through a network, check the gradients, and draw it."""

import argparse
from pathlib import Path

from ..check.compare import compare
from ..draw.neuron_view import draw_flow
from ..draw.scalar_view import draw_dot
from ..explain.error_flow import Flow, error_flow
from ..nn import MLP
from ..nn.activations import ACTIVATIONS
from ..page.stepper import FRAME_FORMATS, backward_steps
from ..support.files import write_file
from ..support.named_losses import NAMED
from ..support.symbols import shown, symbol
from . import flags
from .flags import say
from .saved_example import Example, numbers_of, saved_example

_XOR = [([[1, 1], [1, 1]], [-0.5, -1.5]), ([2, -6], 0)]
_MOST_WEIGHTS = 100_000
_STALE = "Left from an earlier run, and perhaps of another network"


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The network is XOR, set by hand, unless --hidden, --seed or another number of inputs or "
        "outputs asks for a random one. Exit status: 0 if the gradients agree, 1 if not, 2 on an "
        "error."
    )
    add = parser.add_argument
    add("--hidden", type=flags.widths, metavar="3,3", help="hidden layers' widths; 0 for none")
    add("--outputs", type=flags.whole, metavar="N", help="how many outputs")
    add("--activation", choices=ACTIVATIONS, help="default: relu")
    add("--loss", choices=NAMED, help="default: squared, or a saved model's own")
    add("--seed", type=flags.seed, metavar="N", help="for random weights; default: 0")
    add("--input", metavar="1,0", help="x; default: 1,0")
    add("--target", metavar="0.4", help="y: one per output, or a class from 0")
    add("--model", metavar="FILE", help="a saved model; x and y are then in your units and names")
    add("--out", type=Path, default=Path("flow"), metavar="DIR", help="default: flow")
    flags.add_notation(parser)
    add = parser.add_argument_group("for a lecture or an exam, also in --out").add_argument
    add("--latex", action="store_true", help="write the working as working.tex")
    add("--blank", action="store_true", help="write that, and question.tex and question.pdf")
    add("--frames", nargs="?", const="png", choices=FRAME_FORMATS, help="a slide for each step")


def run(args: argparse.Namespace) -> int:
    origin, example = saved_example(args) if args.model else _fresh_example(args)
    flow, report = error_flow(*example), compare(*example)
    lecture = ["working.tex", "question.tex", "question.pdf", "frames"]
    earlier = [args.out / name for name in lecture if (args.out / name).exists()]
    news = _write_for_teaching(flow, args)  # first, so that a refusal is not lost in the text
    say(origin, "", flow, "", report, "", *news.values())
    if stale := [str(path) for path in earlier if path.name not in news]:
        say(f"{_STALE}: {', '.join(stale)}")
    _write(flow, args.out)
    return 0 if report.ok else 1


def _fresh_example(args: argparse.Namespace) -> tuple[str, Example]:
    args.input, args.target = numbers_of(args, "input") or [1, 0], numbers_of(args, "target")
    args.activation, args.loss = args.activation or "relu", args.loss or "squared"
    model, origin = _network(args)
    facts = NAMED[args.loss]
    y = args.target or [facts.example] * (1 if facts.by_index else len(model.layers[-1].neurons))
    return origin, (model, args.input, y, args.loss)


def _network(args: argparse.Namespace) -> tuple[MLP, str]:
    hidden = [2] if args.hidden is None else args.hidden
    outputs = args.outputs or (2 if NAMED[args.loss].by_index else len(args.target or [0]))
    sizes = [len(args.input), *hidden, outputs]
    if sizes == [2, 2, 1] and args.hidden is None and args.seed is None:
        W1, b1, w2, b2 = (shown(symbol(letter, k)) for letter, k in zip("Wbwb", (1, 1, 2, 2)))
        weights = f"{W1} = [(1, 1), (1, 1)], {b1} = (−0.5, −1.5), {w2} = (2, −6), {b2} = 0"
        origin = f"XOR, set by hand: {weights}"
        return MLP.from_weights(_XOR, activation=args.activation), origin
    flags.check_size(sizes, _MOST_WEIGHTS)
    model = MLP(sizes[0], sizes[1:], activation=args.activation, seed=args.seed or 0)
    origin = f"A {'-'.join(map(str, sizes))} network with random weights, seed {args.seed or 0}"
    if args.blank:  # so that the solution comes from the numbers that the student sees
        for p in model.parameters():
            p.data = round(p.data, 2)
        origin += ", rounded to two decimals"
    return model, origin


def _write_for_teaching(flow: Flow, args: argparse.Namespace) -> dict[str, str]:
    """What to say, under the name of each thing that is written, or under "" if it is not."""
    files = {"working.tex": f"{flow.latex()}\n".encode()} if args.latex or args.blank else {}
    news = {}
    if args.blank:
        files["question.tex"] = f"{flow.latex(blank=True)}\n".encode()
        try:
            files["question.pdf"] = draw_flow(flow, blank=True).pipe("pdf")
        except (ValueError, OSError) as why:
            news[""] = f"Skipped question.pdf: {why}"
    if args.frames:
        paths = backward_steps(flow.root).save_frames(args.out / "frames", args.frames)
        news["frames"] = f"Wrote {paths[0]} to {paths[-1].name}"
    return {name: f"Wrote {write_file(args.out / name, files[name])}" for name in files} | news


def _write(flow: Flow, folder: Path) -> None:
    failures = []
    for name, save_as in {
        "neuron.svg": draw_flow(flow).save_as,
        "scalar.svg": draw_dot(flow.root).save_as,
        "steps.html": backward_steps(flow.root).save_as,
    }.items():
        try:
            say(f"Wrote {save_as(folder / name)}")
            continue
        except OSError as error:  # without Graphviz, each picture still leaves its source
            failures.append(error)
        if (folder / name).is_file():
            say(f"{_STALE}: {folder / name}")
    if failures:
        raise failures[0]
