"""The `tinygrad-edu` command. Each subcommand is a module with `add_flags` and `run`."""

import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version

from ..support.symbols import notation, set_notation
from . import check, course, flow, lab, predict
from .flags import Parser, discard, say

_COMMANDS = {"flow": flow, "lab": lab, "predict": predict, "check": check, "course": course}


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="tinygrad-edu", description="See backpropagation at work.")
    parser.add_argument("--version", action="version", version=_version())
    commands = parser.add_subparsers(dest="command", title="commands")
    for name, module in _COMMANDS.items():
        module.add_flags(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    args = parser.parse_args(argv)
    if args.command is None:
        parser.print_help()
        return 0

    def complain(message: object) -> None:
        say(f"tinygrad-edu {args.command}: {' '.join(str(message).split())}", file=sys.stderr)

    before = notation()
    set_notation(getattr(args, "notation", None) or before)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: complain(f"warning: {message}")
            return int(_COMMANDS[args.command].run(args))
    except BrokenPipeError:  # as in `predict | head`
        return 141
    except (ValueError, OSError) as error:
        complain(error)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        set_notation(before)
        try:
            sys.stdout.flush()
        except OSError:  # every write is flushed, so this one has been dealt with above
            discard(sys.stdout)


def _version() -> str:
    try:
        return version("tinygrad-edu")
    except PackageNotFoundError:
        return "unknown: tinygrad-edu is not installed"
